"""Tests what AWS requires of the template, where no emulator would notice a mistake."""

import json
import re

import pytest

from hookpost.local.template import ROOT, BadParameter, Template, document, parameters
from hookpost_core.model import overdue
from hookpost_core.model.attempt import retries
from hookpost_core.model.delivery import deliveries
from hookpost_core.model.job import jobs
from hookpost_core.monitor import monitoring, notifying
from hookpost_core.publish import batch_runs
from hookpost_core.runtime import observability
from tests.world.stack import MINUTE, SECOND

RESOURCES = document()["Resources"]
SCALING = "AWS::ApplicationAutoScaling"
ALARMS = {n: r["Properties"] for n, r in RESOURCES.items() if r["Type"] == "AWS::CloudWatch::Alarm"}
# The value that a field must have to pass each test that the metric filters use.
MEANINGS = {'= "attempt"': "attempt", "IS TRUE": True, "NOT EXISTS": None}


@pytest.fixture
def template(deployed):
    return deployed[1]


@pytest.fixture
def functions(template):
    return {function.name: function for function in template.functions()}


def timeout(function):
    return function.properties["Timeout"] * SECOND


def test_functions_that_wake_themselves_may_recurse(functions):
    allowed = {
        name for name, f in functions.items() if f.properties.get("RecursiveLoop") == "Allow"
    }
    polling = {name for name, function in functions.items() if function.events("SQS")}
    # The intake function may not send to its own queue, so it cannot form a loop.
    assert allowed == polling - {"IntakeFunction"}


def test_each_trigger_has_no_window_and_a_queue_that_outlasts_six_timeouts(template, functions):
    queues = {
        template.values[f"{name}.Arn"]: queue
        for name, queue in template.resources("AWS::SQS::Queue")
    }
    sources = [
        (function, source) for function in functions.values() for source in function.events("SQS")
    ]
    assert len(sources) == 5
    for function, source in sources:
        queue = queues[source["Queue"]]
        assert queue["VisibilityTimeout"] * SECOND >= 6 * timeout(function)
        spent = "IntakeRejects" if function.name == "IntakeFunction" else "DeadLetters"
        assert queue["RedrivePolicy"]["deadLetterTargetArn"] == {"Fn::GetAtt": f"{spent}.Arn"}
        assert (source["MaximumBatchingWindowInSeconds"], source["BatchSize"] <= 10) == (0, True)
        assert source["BatchSize"] == 1 or source["FunctionResponseTypes"] == [
            "ReportBatchItemFailures"
        ]
        assert 2 <= int(source["ScalingConfig"]["MaximumConcurrency"]) <= 1000


def test_no_function_outlives_its_lease(functions):
    sender, backlog, monitor, ingest = (
        timeout(functions[f"{n}Function"]) for n in ("Sender", "Backlog", "Monitor", "Ingest")
    )
    assert retries.MAX_TIMEOUT_SECONDS * SECOND < sender < deliveries.LEASE < overdue.OVERDUE_AFTER
    assert backlog < jobs.TURN_LEASE
    assert monitoring.NOTICE_BUDGET < monitor < notifying.LEASE
    assert batch_runs.BATCH_BUDGET < ingest < 30 * SECOND
    assert max(sender, backlog, ingest) + MINUTE <= jobs.SETTLED_AFTER


def test_scheduler_may_be_handed_one_role_which_can_only_wake_the_retry_lane(template):
    statements = template.resolve(RESOURCES["SenderRole"]["Properties"]["Policies"])[0][
        "PolicyDocument"
    ]["Statement"]
    (passing,) = [s for s in statements if s["Action"] == "iam:PassRole"]
    assert passing["Resource"] == template.values["SchedulerRole.Arn"]
    role = template.resolve(RESOURCES["SchedulerRole"]["Properties"])
    assert role["AssumeRolePolicyDocument"]["Statement"][0]["Principal"] == {
        "Service": "scheduler.amazonaws.com"
    }
    wake = {
        "Effect": "Allow",
        "Action": "sqs:SendMessage",
        "Resource": template.values["RetryLane.Arn"],
    }
    assert role["Policies"][0]["PolicyDocument"]["Statement"] == [wake]


def test_nothing_stops_a_deploy_into_a_new_account_or_a_second_one():
    names = {
        "Name",
        "TableName",
        "BucketName",
        "QueueName",
        "RoleName",
        "FunctionName",
        "LogGroupName",
        "TopicName",
        "AlarmName",
        "LayerName",
    }
    for resource in RESOURCES.values():
        given = {k for k, v in resource.get("Properties", {}).items() if v != {"Ref": "Logs"}}
        assert not (names | {"ReservedConcurrentExecutions"}) & given


def test_data_outlives_mistakes():
    for name in ("Table", "Bucket"):
        assert RESOURCES[name]["DeletionPolicy"].startswith("Retain")
        assert RESOURCES[name]["UpdateReplacePolicy"] == "Retain"
    table, bucket = RESOURCES["Table"]["Properties"], RESOURCES["Bucket"]["Properties"]
    assert table["PointInTimeRecoverySpecification"] == {"PointInTimeRecoveryEnabled": True}
    assert table["TimeToLiveSpecification"] == {"AttributeName": "ttl", "Enabled": True}
    assert list(bucket["PublicAccessBlockConfiguration"].values()) == [True] * 4
    assert '"aws:SecureTransport": "false"' in json.dumps(RESOURCES["BucketPolicy"])


def test_no_lifecycle_rule_decides_when_data_expires_and_a_daily_sweep_does(functions):
    assert "LifecycleConfiguration" not in RESOURCES["Bucket"]["Properties"]
    assert functions["BacklogFunction"].events("Schedule") == [{"Schedule": "rate(1440 minutes)"}]


def test_the_table_has_a_class_only_if_it_is_not_the_default(template):
    def table(name):
        chosen = Template(template.values | {"TableClass": name})
        return chosen.resolve(RESOURCES["Table"]["Properties"])

    assert "TableClass" not in table("STANDARD")
    rarely = "STANDARD_INFREQUENT_ACCESS"
    assert table(rarely) == table("STANDARD") | {"TableClass": rarely}


@pytest.mark.parametrize("rate", document()["Parameters"]["SteadyRate"]["AllowedValues"])
def test_a_steady_rate_provisions_and_scales_the_table_and_both_indexes(template, rate):
    template = Template(template.values | {"SteadyRate": rate})
    table = template.resolve(RESOURCES["Table"]["Properties"])
    parts = {"": table} | {f"/index/{i['IndexName']}": i for i in table["GlobalSecondaryIndexes"]}
    provisioned = {
        (f"table/{template.values['Table']}{suffix}", units): least
        for suffix, part in parts.items()
        for units, least in part.get("ProvisionedThroughput", {}).items()
    }
    if rate == "0":
        assert (table["BillingMode"], provisioned) == ("PAY_PER_REQUEST", {})
        return
    targets = [template.resolve(t) for _, t in template.resources(f"{SCALING}::ScalableTarget")]
    assert provisioned == {
        (t["ResourceId"], t["ScalableDimension"].rpartition(":")[2]): t["MinCapacity"]
        for t in targets
    }
    assert table["ProvisionedThroughput"]["WriteCapacityUnits"] * 0.7 >= 6 * int(rate)
    assert all(t["MinCapacity"] < t["MaxCapacity"] <= 40_000 for t in targets)
    policies = [policy for _, policy in template.resources(f"{SCALING}::ScalingPolicy")]
    assert len({policy["ScalingTargetId"]["Ref"] for policy in policies}) == len(targets) == 6


def test_the_traffic_metrics_read_fields_that_the_attempts_log_line_has(world, logs):
    world.endpoint(world.receiver().first(500))
    listener = world.endpoint(kind="cli")
    world.publish()
    world.clock.sleep(7 * SECOND)
    world.run(MINUTE)
    delivery = f"/deliveries/{listener.delivery()['id']}"
    token = listener.post(f"{delivery}/claim")["token"]
    listener.post(f"{delivery}/report", {"token": token, "durationMs": 5, "statusCode": 200})
    lines = [json.loads(observability.logger.registered_formatter.format(line)) for line in logs]
    values = {}
    for name, metric in world.template.resources("AWS::Logs::MetricFilter"):
        terms = [term.split(" ", 1) for term in metric["FilterPattern"].strip("{ }").split(" && ")]
        wanted = {field.removeprefix("$."): MEANINGS[test] for field, test in terms}
        matched = [line for line in lines if all(line.get(k) == v for k, v in wanted.items())]
        value = metric["MetricTransformations"][0]["MetricValue"]
        values[name] = [line[value[2:]] if value.startswith("$.") else value for line in matched]
    durations = [line["ms"] for line in lines if "audit" not in line]
    assert values == {
        "Attempts": ["1"] * 3,
        "FailedAttempts": ["1"],
        "AttemptDuration": durations,
        "AttemptWait": pytest.approx([7 * SECOND, 0], abs=SECOND + 50),
    }

    body = RESOURCES["Traffic"]["Properties"]["DashboardBody"]["Fn::Sub"]
    shown = [m for widget in json.loads(body)["widgets"] for m in widget["properties"]["metrics"]]
    assert {metric[1] for metric in shown if metric[0].startswith("Hookpost/")} == set(values)


def test_by_default_no_function_passes_the_lowest_memory_quota_of_a_new_account(functions):
    assert max(int(function.properties["MemorySize"]) for function in functions.values()) <= 512


@pytest.mark.parametrize("subnets", ["", "subnet-0a"])
def test_the_two_sender_functions_differ_only_in_their_memory_and_their_lanes(template, subnets):
    """Otherwise a retry could leave from another IP address than the first attempt did."""
    given = {"SenderSubnets": subnets, "SenderSecurityGroups": "sg-0a"}
    functions = {f.name: f.properties for f in Template(template.values | given).functions()}
    first, retry = functions["SenderFunction"], functions["RetrySenderFunction"]
    assert {name for name in first | retry if first.get(name) != retry.get(name)} == {
        "MemorySize",
        "Events",
    }
    assert (list(first["Events"]), list(retry["Events"])) == (
        ["FirstLane"],
        ["RetryLane", "SlowLane"],
    )


def test_with_two_senders_a_lane_the_triggers_leave_room_in_a_concurrency_of_10(template):
    small = Template(template.values | {"SendersPerLane": "2"})
    sources = [source for function in small.functions() for source in function.events("SQS")]
    enabled = [source for source in sources if source.get("Enabled", True)]
    taken = sum(int(source["ScalingConfig"]["MaximumConcurrency"]) for source in enabled)
    assert taken <= 10 - 2  # one for the monitor, and one for the API


def test_a_crash_of_any_function_raises_an_alarm(functions):
    """A function behind the API needs no alarm: `ApiErrorsAlarm` sees its crash as a 5xx."""
    errors = (alarm for alarm in ALARMS.values() if alarm["MetricName"] == "Errors")
    watched = {alarm["Dimensions"][0]["Value"]["Ref"] for alarm in errors}
    assert watched == {name for name, f in functions.items() if not f.events("HttpApi")}


def test_a_greedy_path_has_the_one_name_that_sam_makes_a_wildcard_in_its_permission(functions):
    paths = [route["Path"] for f in functions.values() for route in f.events("HttpApi")]
    assert set(re.findall(r"\{\w+\+\}", " ".join(paths))) == {"{proxy+}"}


@pytest.mark.parametrize(
    "given",
    [
        {"RetentionDays": "13"},
        {"Brand": "a\r\nb"},
        {"AllowedNetworks": "10.0.0.256/8"},
        {"SendersPerLane": "1"},
        {"IntakeSources": "*"},
        {"KmsKeyArn": "arn:aws:kms:us-east-1:123456789012:alias/hookpost"},
        {"OidcIssuer": "http://login.example.com"},
        {"OidcIssuer": "http://localhost.example.com"},
        {"OidcIssuer": "https://login.example.com/.well-known/openid-configuration"},
        {"OidcSecretArn": "arn:aws:secretsmanager:us-east-1:123456789012:secret:oidc"},
        *({"OidcAdmins": text} for text in ("example.com", "*@example.com", "*", "@", "group:")),
        *({"OidcReaders": text} for text in ("a@b.c d@b.c", "mailto:a@b.c", "jö@b.c")),
        {"OidcReaders": "a@example.com,"},  # SAM leaves this of a list that has a space
        {"OidcReaders": "jo@example.com," * 60},
        {"IntakeSources": "arn:aws:sns:us-east-1:123456789012:*"},
        {"IntakeSources": "arn:aws:sns:us-east-1:123456789012:orders,"},
        {"IntakeSources": "arn:aws:events:us-east-1:123456789012:event-bus/orders"},
    ],
)
def test_a_parameter_that_would_break_the_functions_is_refused(given):
    with pytest.raises(BadParameter):
        parameters(given)


def test_the_template_offers_the_policies_that_the_sender_has():
    assert document()["Parameters"]["DefaultRetryPolicy"]["AllowedValues"] == list(retries.POLICIES)


def test_each_alarm_announces_its_start_and_its_end_and_has_a_runbook_entry():
    entries = re.findall(r"^### (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert sorted(f"{entry}Alarm" for entry in entries) == sorted(ALARMS)
    topic = document()["Outputs"]["AlarmsTopicArn"]["Value"]
    assert RESOURCES[topic["Ref"]]["Type"] == "AWS::SNS::Topic"
    assert all(alarm["AlarmActions"] == alarm["OKActions"] == [topic] for alarm in ALARMS.values())


def test_the_alarm_for_refused_mail_stays_on_between_an_emails_retries():
    alarm = ALARMS["MailRefusedAlarm"]
    longest_gap = notifying.LONGEST_PAUSE + 2 * MINUTE  # the monitor must also come round
    assert alarm["Period"] * alarm["EvaluationPeriods"] * SECOND > (
        alarm["DatapointsToAlarm"] * longest_gap + alarm["Period"] * SECOND
    )


def test_each_metric_is_watched_under_the_name_that_it_is_sent_with(world, capsys):
    ours = [world.template.resolve(a) for a in ALARMS.values() if a["Namespace"] == "Hookpost"]
    assert {alarm["MetricName"] for alarm in ours} == set(observability.Metric)
    for alarm in ours:
        observability.count(observability.Metric(alarm["MetricName"]))
        sent = json.loads(capsys.readouterr().out)
        (declared,) = sent["_aws"]["CloudWatchMetrics"]
        dimensions = [{"Name": name, "Value": sent[name]} for name in declared["Dimensions"][0]]
        assert (declared["Namespace"], dimensions) == (alarm["Namespace"], alarm["Dimensions"])
    assert (
        ALARMS["MostEndpointsFailingAlarm"]["Period"] * SECOND == observability.FAILING_ALARM_PERIOD
    )
