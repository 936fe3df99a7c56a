"""Delivering to a customer's queue, topic or bus. The deploy tests do it again through
ministack."""

import json
import time

import pytest

from hookpost.local.template import Template
from hookpost_core.adapters import customer_aws as calls
from tests.world import customer_aws
from tests.world.aws import ACCOUNT as OUR_ACCOUNT
from tests.world.customer_aws import BUS, QUEUE, ROLE, TARGET, TOPIC, error
from tests.world.faults import Fault, Injection
from tests.world.permissions import principal, statements_of
from tests.world.stack import EVER, HOUR, MINUTE, SECOND

ENDPOINTS, TRUST = "/v1/tenants/acme/endpoints", "/v1/tenants/acme/trust-policy"


@pytest.fixture
def account(world):
    world.configure(AwsDestinations="true")
    return world.aws.customer


def attempt(world, endpoint, data=None):
    """Publish an event to the endpoint's tenant, and return the attempt that it gets."""
    world.publish(data, tenant=endpoint.tenant)
    world.run()
    return endpoint.delivery()["attempts"][-1]


def test_without_the_parameter_no_function_may_assume_a_role_and_none_can_be_added(world):
    template = Template(world.template.values)
    assert "sts:" not in str([statements_of(template, each) for each in template.functions()])
    refused = world.request("POST", ENDPOINTS, {"kind": "aws", "target": TARGET})
    assert (refused.status, "AwsDestinations" in refused.json["detail"]) == (422, True)
    assert (world.request("GET", TRUST).status, world.items()) == (409, [])


def test_the_sender_may_assume_no_role_of_the_stacks_own_account(world):
    template = Template(world.template.values | {"AwsDestinations": "true"})
    by_principal = {principal(each): statements_of(template, each) for each in template.functions()}
    statements = [statement for each in by_principal.values() for statement in each]
    about_roles = [s for s in statements if "sts:" in str(s["Action"])]
    assert [(s["Effect"], s["Resource"]) for s in about_roles] == [
        ("Allow", "arn:aws:iam::*:role/*"),
        ("Deny", f"arn:aws:iam::{OUR_ACCOUNT}:role/*"),
    ]


def test_switching_the_parameter_off_fails_attempts_with_the_reason(world, account):
    endpoint = world.aws_endpoint()
    world.configure()
    assert "AwsDestinations" in attempt(world, endpoint)["errorDetail"]
    assert (account.calls, endpoint.patch(target=TARGET, description="d")["target"]) == ([], TARGET)


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"target": None}, "target", "is required"),
        ({"url": "https://a.test"}, "url", "does not go with"),
        ({"headers": {"a": "b"}}, "headers", "does not go with"),
        ({"extraSignature": "svix"}, "extraSignature", "does not go with"),
        ({"kind": "http", "url": "https://a.test"}, "target", "does not go with"),
        ({"target": TARGET | {"stsExternalId": "mine"}}, "target.stsExternalId", ""),
        *(
            ({"target": TARGET | {"arn": arn}}, "target.arn", words)
            for arn, words in [
                ("https://sqs.eu-west-1.amazonaws.com/111122223333/q", "not the URL"),
                (QUEUE + "*", "must be the ARN"),
                (BUS.replace("event-bus", "rule"), "must be the ARN"),
                (QUEUE.replace("sqs", "kinesis"), "must be the ARN"),
                (QUEUE.replace("eu-west-1", "s3-eu-west-1"), "must be the ARN"),
                (QUEUE.replace("eu-west-1", "evil.test/eu-west-1"), "must be the ARN"),
                (QUEUE.replace(":aws:", ":aws-cn:"), "partition aws"),
                (QUEUE.replace(customer_aws.ACCOUNT, OUR_ACCOUNT), "account that sends"),
            ]
        ),
        *(
            ({"target": TARGET | {"roleArn": arn}}, "target.roleArn", words)
            for arn, words in [
                (ROLE.replace("role/", "user/"), "IAM role"),
                (ROLE.replace(customer_aws.ACCOUNT, OUR_ACCOUNT), "account that sends"),
            ]
        ),
    ],
)
def test_what_cannot_be_a_target_is_refused(world, account, fields, field, words):
    refused = world.request("POST", ENDPOINTS, {"kind": "aws", "target": TARGET} | fields)
    assert (refused.status, refused.json["field"]) == (422, field)
    assert (words in refused.json["detail"], world.items()) == (True, [])


def test_a_tenant_keeps_one_external_id_until_it_is_erased(world, account):
    first = world.get(TRUST)
    (statement,) = first["policy"]["Statement"]
    assert statement["Condition"] == {"StringEquals": {"sts:ExternalId": first["stsExternalId"]}}
    assert statement["Principal"] == {"AWS": world.template.values["SenderRole.Arn"]}
    world.call("PUT", "/v1/tenants/acme", {"name": "Acme"})
    world.endpoint()
    assert world.get(TRUST, key=world.new_key("tenant", tenant="acme")["key"]) == first
    other = world.get("/v1/tenants/other/trust-policy")
    world.call("DELETE", "/v1/tenants/acme")
    second = world.get(TRUST)
    world.settle()
    assert len({policy["stsExternalId"] for policy in (first, other, second)}) == 3
    assert world.get(TRUST) == second


def test_read_only_access_makes_no_tenant_by_asking_for_a_trust_policy(world, account):
    key = world.new_key("admin", readOnly=True)["key"]
    assert world.request("GET", TRUST, key=key).status == 404
    world.endpoint()
    assert world.get(TRUST, key=key) == world.get(TRUST)


@pytest.mark.parametrize(("arn", "operation"), [(QUEUE, "SendMessage"), (TOPIC, "Publish")])
def test_a_message_has_the_body_and_the_signature(world, account, arn, operation):
    endpoint = world.aws_endpoint(f" {arn}\n")
    made = attempt(world, endpoint, {"n": "é"})
    (sent,) = account.params(operation)
    attributes = {name: value["StringValue"] for name, value in sent["MessageAttributes"].items()}
    assert list(attributes) == ["webhook-id", "webhook-timestamp", "webhook-signature", "type"]
    assert (sent.get("MessageBody") or sent["Message"]) == endpoint.delivery()["body"]
    assert (made["statusCode"], made["url"], made["requestHeaders"]) == (200, arn, attributes)
    assert "MessageGroupId" not in sent
    assert "session-" not in str(world.items())


def test_an_event_on_a_bus_has_the_body_the_type_and_the_brand(world, account):
    world.configure(AwsDestinations="true", Brand="Northwind")
    endpoint = world.aws_endpoint(BUS)
    assert attempt(world, endpoint)["statusCode"] == 200
    body = endpoint.delivery()["body"]
    entry = {
        "EventBusName": BUS,
        "Source": "Northwind",
        "DetailType": "invoice.paid",
        "Detail": body,
    }
    assert account.params("PutEvents") == [{"Entries": [entry]}]


@pytest.mark.faults
def test_on_a_fifo_queue_a_repeat_is_deduplicated_and_a_resend_is_not(world, account):
    endpoint = world.aws_endpoint(QUEUE + ".fifo")
    world.publish()
    for _ in range(2):
        with Injection(
            world, "SenderFunction SendMessage customer", 0, Fault.KILLED_AFTER
        ) as injection:
            world.run()
        assert injection.struck
        world.settle()
        endpoint.resend()
    world.run()
    sent = account.params("SendMessage")
    first, repeat, resend, its_repeat, another = (each["MessageDeduplicationId"] for each in sent)
    assert (first, resend, len({first, resend, another})) == (repeat, its_repeat, 3)
    assert {each["MessageGroupId"] for each in sent} == {endpoint.id}


def test_credentials_are_proved_limited_and_then_reused_for_a_while(world, account):
    world.aws_endpoint(BUS)
    world.publish_many(10)
    world.run()
    *proof, real = account.params("AssumeRole")
    ours = world.get(TRUST)["stsExternalId"]
    (wrong,) = (call.pop("ExternalId") for call in proof if "ExternalId" in call)
    assert (real.pop("ExternalId"), wrong != ours, len(wrong)) == (ours, True, len(ours))
    assert proof == [real, real]
    assert [(s["Action"], s["Resource"]) for s in json.loads(real["Policy"])["Statement"]] == [
        (["events:PutEvents", "events:DescribeEventBus"], BUS),
        (["kms:GenerateDataKey", "kms:Decrypt"], "*"),
    ]
    for wait, fetches in ((12 * MINUTE, 1), (2 * MINUTE, 2)):
        world.run(wait)
        world.publish()
        world.run()
        assert len(account.params("AssumeRole")) == 3 * fetches


def test_another_tenant_or_target_does_not_get_cached_credentials(world, account):
    assert attempt(world, world.aws_endpoint())["statusCode"] == 200
    world.get("/v1/tenants/thief/trust-policy")
    thief = world._without_url("thief", kind="aws", target=TARGET)
    stolen = attempt(world, thief)
    assert (stolen["error"], "does not trust us" in stolen["errorDetail"]) == ("auth", True)
    assert len(account.params("SendMessage")) == 1
    attempt(world, world.aws_endpoint(TOPIC))
    assert TOPIC in account.params("AssumeRole")[-1]["Policy"]


@pytest.mark.parametrize(
    ("trusts", "words"),
    [
        (lambda _id: True, "can be assumed with"),
        (lambda id: id is not None, "with a wrong external id"),
        (lambda id: id is None, "without an external id"),
    ],
)
def test_a_role_that_does_not_demand_the_external_id_is_never_used(world, account, trusts, words):
    endpoint, ours = world.aws_endpoint(), world.get(TRUST)["stsExternalId"]
    account.roles[ROLE] = lambda id: id == ours or trusts(id)
    failed = attempt(world, endpoint)
    assert (failed["error"], words in failed["errorDetail"]) == ("auth", True)
    assert [call.get("ExternalId") for call in account.params("AssumeRole")].count(ours) == 0


@pytest.mark.parametrize("code", ["Throttling", "RegionDisabledException", "AccessDeniedException"])
def test_only_access_denied_is_proof(world, account, code):
    endpoint = world.aws_endpoint()
    account.failures["AssumeRole"] = error("sts", code)
    failed = attempt(world, endpoint)
    assert (failed["error"], code in failed["errorDetail"], len(account.calls)) == ("auth", True, 2)


def test_a_broken_role_costs_few_calls_and_a_resend_sees_it_mended_at_once(world, account):
    endpoint = world.aws_endpoint()
    trust = account.roles.pop(ROLE)
    world.publish_many(30)
    world.run()
    assert len(account.calls) == 3
    account.roles[ROLE] = trust
    endpoint.resend()
    world.run()
    assert endpoint.delivery()["status"] == "succeeded"


def test_a_recovery_does_not_ask_about_a_broken_role_for_each_delivery(world, account):
    endpoint = world.aws_endpoint(retryPolicy={"delays": [], "maxAttempts": 1, "timeoutSeconds": 5})
    account.roles.clear()
    world.publish_many(8)
    world.run(MINUTE)
    account.calls.clear()
    endpoint.patch(rateLimit=4)
    endpoint.post("/recover", {"since": EVER})
    world.run(MINUTE)
    assert (len(endpoint.delivery()["attempts"]), len(account.calls)) == (2, 3)


def test_credentials_that_the_target_refuses_are_replaced(world, account):
    endpoint = world.aws_endpoint()
    account.failures["SendMessage"] = error("sqs", "InvalidClientTokenId", status=403)
    attempt(world, endpoint)
    account.failures.clear()
    world.run(MINUTE)
    assert (endpoint.statuses(), len(account.params("AssumeRole"))) == (["succeeded"], 6)


FAILED_ENTRY = {"Entries": [{"ErrorCode": "InternalFailure", "ErrorMessage": "Oh."}]}


@pytest.mark.parametrize(
    ("arn", "operation", "answer", "kind", "words"),
    [
        (QUEUE, "SendMessage", error("sqs", "AccessDenied"), "auth", "permissions policy"),
        (QUEUE, "SendMessage", error("sqs", "KMS.AccessDeniedException"), "auth", "KMS key"),
        (QUEUE, "SendMessage", error("sqs", "QueueDoesNotExist"), "rejected", "does not exist"),
        (QUEUE, "SendMessage", (200, {}, '{"Messa'), "connection", "cut short"),
        (QUEUE, "SendMessage", (502, {}, "<html>"), "rejected", "502"),
        (TOPIC, "Publish", error("sns", "AuthorizationError"), "auth", "permissions policy"),
        (
            TOPIC,
            "Publish",
            error("sns", "InvalidParameter", "Message too long"),
            "rejected",
            "large",
        ),
        (TOPIC, "Publish", (200, {}, "<Publish"), "connection", "failed"),
        (TOPIC, "Publish", (200, {}, "<html></html>"), "connection", "failed"),
        (BUS, "PutEvents", (200, {}, json.dumps(FAILED_ENTRY)), "rejected", "InternalFailure: Oh."),
        (BUS, "PutEvents", (200, {}, ""), "connection", "cut short"),
        (
            BUS,
            "DescribeEventBus",
            error("events", "ResourceNotFoundException"),
            "rejected",
            "exist",
        ),
        (BUS, "DescribeEventBus", error("events", "ThrottlingException"), "rejected", "Throttling"),
    ],
)
def test_a_failure_at_aws_is_a_failed_attempt_with_a_reason(
    world, account, arn, operation, answer, kind, words
):
    endpoint = world.aws_endpoint(arn)
    account.failures[operation] = answer
    failed = attempt(world, endpoint)
    assert (failed["error"], words in failed["errorDetail"]) == (kind, True)
    assert (len(account.params(operation)), bool(endpoint.get()["failingSince"])) == (1, True)


def test_a_bus_in_another_account_than_the_role_is_looked_up_by_its_arn(world, account):
    elsewhere = BUS.replace(customer_aws.ACCOUNT, "444455556666")
    for arn in (BUS, elsewhere):
        attempt(world, world.aws_endpoint(arn, tenant=arn.split(":")[4]))
    assert account.params("DescribeEventBus") == [{"Name": "webhooks"}, {"Name": elsewhere}]


def test_a_deleted_bus_is_noticed_and_a_throttled_lookup_is_not_taken_for_that(world, account):
    endpoint = world.aws_endpoint(BUS)
    attempt(world, endpoint)
    for code, result in (("ThrottlingException", None), ("ResourceNotFoundException", "rejected")):
        account.failures["DescribeEventBus"] = error("events", code)
        world.run(5 * SECOND)
        assert attempt(world, endpoint)["error"] == result


@pytest.mark.parametrize(
    ("arn", "template", "words"),
    [(QUEUE, ["{{ data }}"] * 2, "too large"), (BUS, [1], "only a JSON object")],
)
def test_a_body_that_aws_cannot_take_is_not_sent(world, account, arn, template, words):
    failed = attempt(world, world.aws_endpoint(arn, bodyTemplate=template), "x" * 600_000)
    assert (failed["error"], words in failed["errorDetail"]) == ("rejected", True)
    assert not account.params("SendMessage") + account.params("PutEvents")


@pytest.fixture
def real_server(world, account, monkeypatch):
    """Yield a function that sends one service's calls to a real server with this answer."""

    def start(service, answer):
        server = world.receiver(answer)
        monkeypatch.setenv(f"AWS_ENDPOINT_URL_{service}", server.url.removesuffix("/hook"))
        return server

    calls._client.cache_clear()
    yield start
    calls._client.cache_clear()


def trickle(sock, _request):
    """Answer so slowly that no single read times out."""
    sock.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 999\r\n\r\n")
    for _ in range(100):
        sock.sendall(b" ")
        time.sleep(0.1)


@pytest.mark.parametrize(("service", "kind"), [("STS", "auth"), ("SNS", "timeout")])
def test_a_slow_call_ends_at_the_attempts_deadline(world, real_server, service, kind):
    real_server(service, trickle)
    policy = {"delays": [], "maxAttempts": 1, "timeoutSeconds": 1}
    failed = attempt(world, world.aws_endpoint(TOPIC, retryPolicy=policy))
    assert (failed["error"], "in time" in failed["errorDetail"]) == (kind, True)


def test_large_messages_are_sent_two_at_a_time_to_spare_the_senders_memory(world, real_server):
    def answer(_sock, _request):
        under_way.append(None)
        counts.append(len(under_way))
        time.sleep(0.2)
        under_way.pop()
        return 404

    under_way, counts = [], []
    real_server("SNS", answer)
    for n in range(5):
        world.aws_endpoint(f"{TOPIC}-{n}")
    world.publish("x" * 200_000)
    world.run()
    assert (len(counts), max(counts) <= 2) == (5, True)


def test_the_call_to_the_target_is_signed_with_the_roles_credentials(world, real_server):
    server = real_server("SNS", 404)
    attempt(world, world.aws_endpoint(TOPIC))
    (request,) = server.requests
    assert "Credential=ASIACUSTOMER/" in request.headers["authorization"]
    assert "/eu-west-1/sns/aws4_request" in request.headers["authorization"]
    assert request.headers["x-amz-security-token"] == "session-token"


def test_a_new_target_ends_the_streak_and_gets_the_retries(world, account):
    endpoint = world.aws_endpoint()
    account.failures["SendMessage"] = error("sqs", "QueueDoesNotExist")
    attempt(world, endpoint)
    assert endpoint.patch(target=TARGET | {"arn": TOPIC})["failingSince"] is None
    world.run(HOUR)
    assert [each["url"] for each in endpoint.delivery()["attempts"]] == [QUEUE, TOPIC]


def test_a_lock_covers_the_target_and_no_other_endpoint_without_a_url(world, account):
    key = world.new_key("tenant", tenant="acme")["key"]
    world.aws_endpoint().post("/disable")
    world.poll_endpoint().post("/disable")

    def add(**fields):
        return world.request("POST", ENDPOINTS, fields, key=key).status

    assert add(kind="aws", target=TARGET | {"roleArn": ROLE + "2"}) == 403
    assert (add(kind="aws", target=TARGET | {"arn": TOPIC}), add(kind="poll")) == (201, 201)


def test_read_only_access_sees_the_target_and_no_signature(world, account):
    endpoint = world.aws_endpoint()
    attempt(world, endpoint)
    key = world.new_key("tenant", tenant="acme", readOnly=True)["key"]
    (shown,) = endpoint.get(f"/deliveries/{endpoint.delivery()['id']}", key=key)["attempts"]
    assert (shown["url"], shown["requestHeaders"]["webhook-signature"]) == (QUEUE, "********")
    assert shown["requestHeaders"]["type"] == "invoice.paid"
    assert world.get("/api/v1/app/acme/endpoint")["data"][0]["url"] == QUEUE
