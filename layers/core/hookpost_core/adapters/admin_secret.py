"""Reading the admin key that CloudFormation generates in Secrets Manager on deployment."""

from hookpost_core.runtime import aws
from hookpost_core.runtime.settings import settings


def text() -> str:
    secret = aws.client("secretsmanager").get_secret_value(SecretId=settings().admin_secret_arn)
    return str(secret["SecretString"]).strip()
