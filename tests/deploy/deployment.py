"""Deploys the built application with the SAM CLI into the emulator ministack, with IAM enforced."""

import json
import re
from contextlib import contextmanager
from types import SimpleNamespace

import boto3
import pytest

from hookpost.local import emulator
from hookpost.local.template import ROOT, document
from tests.deploy.commands import SAM_BIN, run
from tests.deploy.front import served_at_the_root

RULE = f"arn:aws:events:us-east-1:{emulator.ACCOUNT}:rule/orders/to-hookpost"
TOPICS = [f"arn:aws:sns:us-east-1:{emulator.ACCOUNT}:{name}" for name in ("wrapped", "raw")]
# The template parameters that the tests deploy with. The others keep their defaults.
ANSWERS = {
    "IntakeSources": ",".join([RULE, *TOPICS]),
    "FromEmail": "webhooks@example.com",
    "OperatorEmail": "ops@example.com",
    "AllowHttp": "true",
    "AllowedNetworks": "127.0.0.0/8",
}


@pytest.fixture(scope="session")
def aws(tmp_path_factory):
    """Start ministack, and yield its `url`, a `client` factory and an `environment` for tools."""
    python = str(ROOT / ".venv-emulator/bin/python")
    with emulator.running(
        tmp_path_factory.mktemp("aws"), {"AUTH": "true", "PERSIST_STATE": "0"}, python
    ) as url:
        # These are the credentials of ministack's root user.
        root = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}
        session = boto3.Session(*root.values())
        yield SimpleNamespace(
            url=url,
            environment=root | {"AWS_ENDPOINT_URL": url},
            client=lambda service: session.client(service, endpoint_url=url),
        )


def describe_stack(aws, name):
    """Return a deployed stack's `outputs`, and its resources' physical `ids` by logical id."""
    cloudformation = aws.client("cloudformation")
    (stack,) = cloudformation.describe_stacks(StackName=name)["Stacks"]
    assert stack["StackStatus"] in ("CREATE_COMPLETE", "UPDATE_COMPLETE")
    resources = cloudformation.describe_stack_resources(StackName=name)["StackResources"]
    return SimpleNamespace(
        outputs={output["OutputKey"]: output["OutputValue"] for output in stack["Outputs"]},
        ids={r["LogicalResourceId"]: r["PhysicalResourceId"] for r in resources},
    )


@pytest.fixture(scope="session")
def stack(aws, built, checkout, transformed):
    """Deploy with `sam deploy --guided`, and yield the stack with its `url` and admin `key`."""
    parameters = [ANSWERS.get(name, "") for name in document()["Parameters"]]
    # The answers to SAM's prompts, in order: the default name and region, the parameters, no
    # confirmation of changes, and the defaults for roles and rollback. Then yes to each route that
    # API Gateway does not authorize, and to saving the answers under the default names.
    answers = ["", "", *parameters, "n", "", "", *["y"] * 9, "", ""]
    run(
        SAM_BIN / "sam",
        "deploy",
        "--guided",
        stdin="\n".join(answers) + "\n",
        cwd=checkout,
        **aws.environment,
    )
    stack = describe_stack(aws, "hookpost")
    adapt_to_ministack(aws, stack, transformed)
    with served_at_the_root(f"{aws.url}/_aws/execute-api/{stack.ids['HttpApi']}") as stack.url:
        yield stack
    # Print the functions' logs, which pytest shows if a test has failed.
    for event in aws.client("logs").filter_log_events(logGroupName=stack.ids["Logs"])["events"]:
        print(event["message"])  # noqa: T201


def transform(folder):
    """Return the template in `folder` as plain CloudFormation, after the SAM transform."""
    script = ROOT / "tests/deploy/transform.py"
    return json.loads(run(SAM_BIN / "python", script, folder / "template.yaml"))


def adapt_to_ministack(aws, stack, transformed):
    """Work around the ways in which ministack differs from AWS, and set `stack.key`."""
    add_routes(aws, stack, transformed)
    allow_batch_sends(aws, stack, transformed)
    # The bucket's policy only denies plain HTTP, and this ministack speaks nothing else.
    aws.client("s3").delete_bucket_policy(Bucket=stack.ids["Bucket"])
    functions = aws.client("lambda")
    for mapping in functions.list_event_source_mappings()["EventSourceMappings"]:
        # When a number comes from a parameter, ministack keeps it as text and fails to compare it.
        concurrency = int(mapping["ScalingConfig"]["MaximumConcurrency"])
        functions.update_event_source_mapping(
            UUID=mapping["UUID"], ScalingConfig={"MaximumConcurrency": concurrency}
        )
    secret = aws.client("secretsmanager").get_secret_value(SecretId=stack.outputs["AdminKeySecret"])
    stack.key = secret["SecretString"]


def add_routes(aws, stack, transformed):
    """Create the API's routes. SAM puts them in an OpenAPI body, which ministack ignores."""
    gateway, api = aws.client("apigatewayv2"), stack.ids["HttpApi"]
    for route in gateway.get_routes(ApiId=api)["Items"]:
        gateway.delete_route(ApiId=api, RouteId=route["RouteId"])
    for path, methods in transformed["Resources"]["HttpApi"]["Properties"]["Body"]["paths"].items():
        for method, operation in methods.items():
            integration = operation["x-amazon-apigateway-integration"]
            (function,) = re.findall(r"\$\{(\w+)\.Arn\}", json.dumps(integration["uri"]))
            arn = aws.client("lambda").get_function(FunctionName=stack.ids[function])[
                "Configuration"
            ]["FunctionArn"]
            made = gateway.create_integration(
                ApiId=api,
                IntegrationType="AWS_PROXY",
                IntegrationUri=arn,
                PayloadFormatVersion=integration["payloadFormatVersion"],
            )
            verb = "ANY" if "any-method" in method else method.upper()
            gateway.create_route(
                ApiId=api, RouteKey=f"{verb} {path}", Target=f"integrations/{made['IntegrationId']}"
            )


def allow_batch_sends(aws, stack, transformed):
    """Grant `sqs:SendMessageBatch` on exactly the queues on which `sqs:SendMessage` is granted.

    ministack demands that action, although AWS does not have it.
    """
    iam = aws.client("iam")
    for name, resource in transformed["Resources"].items():
        if resource["Type"] == "AWS::IAM::Role":
            role = {"RoleName": stack.ids[name]}
            for policy in iam.list_role_policies(**role)["PolicyNames"]:
                text = json.dumps(iam.get_role_policy(**role, PolicyName=policy)["PolicyDocument"])
                widened = text.replace('"sqs:SendMessage"', '"sqs:SendMessage*"')
                iam.put_role_policy(**role, PolicyName=policy, PolicyDocument=widened)


@contextmanager
def without_permission(aws, role, action):
    """Remove an action from a role's policies for the length of the `with` block."""
    iam, policies = aws.client("iam"), {}
    for name in iam.list_role_policies(RoleName=role)["PolicyNames"]:
        policy = iam.get_role_policy(RoleName=role, PolicyName=name)
        policies[name] = json.dumps(policy["PolicyDocument"])
    assert any(f'"{action}"' in text for text in policies.values())

    def grant(instead):
        for name, text in policies.items():
            changed = text.replace(f'"{action}"', f'"{instead}"')
            iam.put_role_policy(RoleName=role, PolicyName=name, PolicyDocument=changed)

    grant("none:Nothing")
    try:
        yield
    finally:
        grant(action)
