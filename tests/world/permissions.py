"""Checks each function's AWS calls against its IAM policy in the template.

The tests do this themselves because no emulator enforces IAM as AWS does.
"""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from hookpost.local.provisioning import REGION
from hookpost.local.template import document
from tests.world.aws import ACCOUNT
from tests.world.customer_aws import is_for_a_customer

# Lambda makes these calls itself, under the function's role, for its SQS triggers.
_TRIGGER_ACTIONS = ("sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes")
_S3_ACTIONS = {"ListObjectsV2": "ListBucket", "DeleteObjects": "DeleteObject"}


@dataclass(frozen=True)
class Grant:
    """Permission for one function to take one IAM action on one resource, or pattern of them."""

    function: str
    action: str
    resource: str


def principal(function):
    """Return the name under which a function's calls and grants are known.

    The two sender functions have the same code and the same role, so they count as one.
    """
    return function.name.removeprefix("Retry")


def as_list(value):
    return value if isinstance(value, list) else [value]


class Permissions:
    """The template's grants, with a record of which were used and which calls had none.

    A call without a grant still goes through. It is added to `denied`, and the `new_world` fixture
    fails the test afterwards.
    """

    def __init__(self, template):
        self.conditions = {}  # for each grant, the `StringEquals` condition of its statement
        self.used = set()
        self.denied = []
        for function in template.functions():
            for statement in statements_of(template, function):
                if statement["Effect"] == "Deny":  # the only one has a test of its own
                    continue
                for action in as_list(statement["Action"]):
                    for resource in as_list(statement["Resource"]):
                        condition = statement.get("Condition", {}).get("StringEquals", {})
                        self.conditions[Grant(principal(function), action, resource)] = condition
        for function in template.functions():
            for source in function.events("SQS"):
                for action in _TRIGGER_ACTIONS:
                    self._require(principal(function), action, source["Queue"], {})

    def check(self, call):
        if is_for_a_customer(call):
            return
        for action, resource, context in self._needed_permissions(call):
            self._require(call.invocation.function, action, resource, context)

    def _require(self, function, action, resource, context):
        """Mark the grants that allow this action as used, or record it as denied if none does."""
        allowing = {
            grant
            for grant, condition in self.conditions.items()
            if (grant.function, grant.action) == (function, action)
            and fnmatchcase(resource, grant.resource)
            and condition.items() <= context.items()
        }
        self.used |= allowing
        if not allowing:
            self.denied.append(Grant(function, action, resource))

    def _needed_permissions(self, call):
        """Yield (action, resource ARN, condition keys) for each permission that AWS would check."""
        params = call.params

        def arn(service, resource):
            return f"arn:aws:{service}:{REGION}:{ACCOUNT}:{resource}"

        match call.service, call.operation:
            case "dynamodb", "TransactWriteItems":
                for write in params["TransactItems"]:
                    ((kind, request),) = write.items()
                    yield (
                        f"dynamodb:{kind}Item",
                        arn("dynamodb", f"table/{request['TableName']}"),
                        {},
                    )
            case "dynamodb", operation:
                (table,) = params.get("RequestItems") or [params["TableName"]]
                index = f"/index/{params['IndexName']}" if "IndexName" in params else ""
                yield f"dynamodb:{operation}", arn("dynamodb", f"table/{table}{index}"), {}
            case "sqs", "SendMessage" | "SendMessageBatch":
                yield "sqs:SendMessage", arn("sqs", params["QueueUrl"].rpartition("/")[2]), {}
            case "s3", operation:
                # Without ListBucket, S3 answers AccessDenied for an object that is missing.
                if operation == "GetObject":
                    yield "s3:ListBucket", f"arn:aws:s3:::{params['Bucket']}", {}
                keys = [o["Key"] for o in params.get("Delete", {}).get("Objects", ())]
                for key in keys or [params.get("Key")]:
                    resource = f"arn:aws:s3:::{params['Bucket']}" + (f"/{key}" if key else "")
                    yield f"s3:{_S3_ACTIONS.get(operation, operation)}", resource, {}
            case "scheduler", "CreateSchedule":
                name = f"schedule/{params['GroupName']}/{params['Name']}"
                yield "scheduler:CreateSchedule", arn("scheduler", name), {}
                service = {"iam:PassedToService": "scheduler.amazonaws.com"}
                yield "iam:PassRole", params["Target"]["RoleArn"], service
            case "ses", "SendEmail":
                # Assume the case that needs the most permissions: the account is in the SES
                # sandbox, where the recipients are checked too, and the From address has a default
                # configuration set.
                addresses = [params["Source"], *params["Destination"]["ToAddresses"]]
                for resource in [
                    *(f"identity/{a}" for a in addresses),
                    "configuration-set/default",
                ]:
                    yield (
                        "ses:SendEmail",
                        arn("ses", resource),
                        {"ses:FromAddress": params["Source"]},
                    )
            case service, operation:
                resource = params.get("SecretId") or params.get("RoleArn") or "*"
                yield f"{service}:{operation}", resource, {}


def statements_of(template, function):
    """Return the IAM statements of a function, from its own role or from its inline policies."""
    raw = document()["Resources"][function.name]["Properties"]
    if "Role" in raw:
        role = document()["Resources"][raw["Role"]["Fn::GetAtt"].removesuffix(".Arn")]
        policies = [policy["PolicyDocument"] for policy in role["Properties"]["Policies"]]
    else:
        policies = raw["Policies"]
    return [statement for policy in template.resolve(policies) for statement in policy["Statement"]]
