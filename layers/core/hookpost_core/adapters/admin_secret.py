"""Reading the admin key that the stack generates for itself in Secrets Manager."""

from hookpost_core.runtime import aws
from hookpost_core.runtime.settings import settings


def text() -> str:
    secret = aws.client("secretsmanager").get_secret_value(SecretId=settings().admin_secret_arn)
    return str(secret["SecretString"]).strip()
