"""A receiver that does each event's work exactly once, on Lambda with DynamoDB.

Put it behind a function URL or an HTTP API. It needs the package standardwebhooks, the variables
WEBHOOK_SECRET and EVENTS_TABLE, and a table whose key is the string `pk`.
"""

import base64
import os
from typing import Any

import boto3
from botocore.exceptions import ClientError
from standardwebhooks import Webhook, WebhookVerificationError

TABLE = os.environ["EVENTS_TABLE"]

dynamodb = boto3.client("dynamodb")
webhook = Webhook(os.environ["WEBHOOK_SECRET"])


def handle(request: dict[str, Any], _context: object) -> dict[str, int]:
    body = request.get("body", "")
    try:
        raw = base64.b64decode(body) if request["isBase64Encoded"] else body
        event = webhook.verify(raw, request["headers"])
    except (WebhookVerificationError, ValueError):
        return {"statusCode": 401}
    if event["type"] == "invoice.paid":
        add_payment(request["headers"]["webhook-id"], event["data"]["total"])
    return {"statusCode": 204}


def add_payment(event_id: str, total: int) -> None:
    mark_as_handled = {
        "TableName": TABLE,
        "Item": {"pk": {"S": f"handled#{event_id}"}},
        "ConditionExpression": "attribute_not_exists(pk)",
    }
    work = {
        "TableName": TABLE,
        "Key": {"pk": {"S": "revenue"}},
        "UpdateExpression": "ADD cents :total",
        "ExpressionAttributeValues": {":total": {"N": str(total)}},
    }
    try:
        dynamodb.transact_write_items(TransactItems=[{"Put": mark_as_handled}, {"Update": work}])
    except ClientError as error:
        # The event is a repeat only if the first item's condition failed. Any other error must fail
        # the request, so that the webhook is retried.
        reasons = error.response.get("CancellationReasons") or [{}]
        if reasons[0].get("Code") != "ConditionalCheckFailed":
            raise
