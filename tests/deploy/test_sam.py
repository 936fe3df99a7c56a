import json
import re
import shutil

import pytest
import requests
from standardwebhooks import Webhook

from hookpost import ApiError, Client
from hookpost.local.template import ROOT
from tests.deploy.commands import SAM_BIN, run
from tests.deploy.deployment import describe_stack, without_permission
from tests.world.processes import eventually
from tests.world.receiver import Receiver


def test_cfn_lint_passes_the_template_and_its_transformation(transformed, tmp_path):
    (tmp_path / "transformed.json").write_text(json.dumps(transformed))
    assert run(SAM_BIN / "cfn-lint", ROOT / "template.yaml", tmp_path / "transformed.json") == ""


def test_no_role_gets_a_managed_policy_beyond_logging_and_networking(transformed):
    managed = set(re.findall(r"iam::aws:policy/(?:service-role/)?(\w+)", json.dumps(transformed)))
    assert managed == {"AWSLambdaBasicExecutionRole", "AWSLambdaVPCAccessExecutionRole"}


def test_the_triggers_keep_their_settings_through_the_transformation(transformed):
    resources = transformed["Resources"]
    assert resources["HttpApiApiGatewayDefaultStage"]["Properties"]["StageName"] == "$default"
    for lane in ("FirstLane", "RetryLane", "SlowLane"):
        function = "SenderFunction" if lane == "FirstLane" else "RetrySenderFunction"
        assert resources[function]["Properties"]["RecursiveLoop"] == "Allow"
        mapping = resources[function + lane]["Properties"]
        assert {"Enabled", "ScalingConfig", "FunctionResponseTypes"} <= set(mapping)


def test_the_deployed_stack_retries_a_delivery_and_serves_its_dashboard(aws, stack):
    url, key = stack.url, stack.key
    client = Client(url, key, timeout=120)
    with Receiver().first(500) as receiver:
        endpoint = client.create_endpoint("acme", receiver.url, retry_policy="quick")
        event = client.publish("acme", "invoice.paid", {"total": 4200})
        eventually(lambda: client.event("acme", event.id).deliveries[0].status == "succeeded")
    assert [
        Webhook(endpoint.secret).verify(r.body, r.headers)["id"] for r in receiver.requests
    ] == [event.id] * 2

    message = {"eventType": "invoice.paid", "payload": {}, "application": {"name": "Shop"}}
    sent = client.transport.send("POST", "/api/v1/app/shop/msg", body=message).json()
    assert client.transport.send("GET", "/api/v1/app/shop/msg").json()["data"] == [sent]

    client.disable("acme", endpoint.id)
    eventually(lambda: client.endpoint("acme", endpoint.id).job.state == "done")
    assert "FunctionError" not in aws.client("lambda").invoke(
        FunctionName=stack.ids["MonitorFunction"]
    )

    link = "/dashboard" + client.portal_link("acme").url.partition("/dashboard")[2]
    page = requests.get(url + link, timeout=120)
    assets = set(re.findall(r'"(/dashboard/assets/[^"]+)"', page.text))
    assert (page.status_code, receiver.url in page.text, len(assets) >= 3) == (200, True, True)
    assert {requests.get(url + asset, timeout=60).status_code for asset in assets} == {200}

    # Check that the emulator enforces IAM. Otherwise this test would pass even with wrong roles.
    with (
        without_permission(aws, stack.ids["IngestFunctionRole"], "dynamodb:PutItem"),
        pytest.raises(ApiError, match="did not answer"),
    ):
        Client(url, key, retries=0).publish("acme", "a", 1)


def test_the_manuals_staging_stack_shares_nothing_in_the_same_account(aws, stack, checkout):
    (staging,) = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/deploy.md").read_text(), re.DOTALL)
    with (checkout / "samconfig.toml").open("a") as config:
        config.write(f"\n{staging}")
    run(SAM_BIN / "sam", "deploy", "--config-env", "staging", cwd=checkout, **aws.environment)
    second = describe_stack(aws, "staging-hookpost")
    assert {"ApiUrl", "DashboardUrl", "AdminKeySecret"} <= set(second.outputs)
    assert set(stack.ids.values()) & set(second.ids.values()) <= {"$default"}


def test_the_parameter_paused_switches_the_triggers_and_ships_no_code(aws, stack):
    functions, cloudformation = aws.client("lambda"), aws.client("cloudformation")

    def state():
        sender = functions.get_function(FunctionName=stack.ids["SenderFunction"])["Configuration"]
        mappings = functions.list_event_source_mappings(FunctionName=sender["FunctionName"])
        lanes = {mapping["State"] for mapping in mappings["EventSourceMappings"]}
        paused = sender["Environment"]["Variables"]["PAUSED"]
        return lanes, paused, sender["CodeSha256"], sender["Layers"]

    _, _, *code = state()
    (described,) = cloudformation.describe_stacks(StackName="hookpost")["Stacks"]
    others = [p["ParameterKey"] for p in described["Parameters"] if p["ParameterKey"] != "Paused"]
    for value, lanes in (("true", "Disabled"), ("false", "Enabled")):
        cloudformation.update_stack(
            StackName="hookpost",
            UsePreviousTemplate=True,
            Parameters=[
                {"ParameterKey": "Paused", "ParameterValue": value},
                *({"ParameterKey": name, "UsePreviousValue": True} for name in others),
            ],
            Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
        )
        waiter = cloudformation.get_waiter("stack_update_complete")
        waiter.wait(StackName="hookpost", WaiterConfig={"Delay": 1})
        assert state() == ({lanes}, value, *code)


def test_deploying_without_a_build_fails_before_it_uploads_anything(aws, stack, checkout, tmp_path):
    unbuilt = shutil.copytree(checkout, tmp_path / "c", ignore=shutil.ignore_patterns(".aws-sam"))
    with pytest.raises(AssertionError, match=r"Template file not found.*\.aws-sam/build"):
        run(SAM_BIN / "sam", "deploy", "--no-confirm-changeset", cwd=unbuilt, **aws.environment)


def test_every_route_may_invoke_its_function(transformed):
    """A path variable that SAM left in a permission's ARN would match no request."""
    resources = transformed["Resources"].values()
    permissions = [r["Properties"] for r in resources if r["Type"] == "AWS::Lambda::Permission"]
    arns = [p["SourceArn"]["Fn::Sub"][0] for p in permissions if "apigateway" in p["Principal"]]
    assert len(arns) == 8
    assert [arn for arn in arns if re.search(r"(?<!\$)\{", arn)] == []
