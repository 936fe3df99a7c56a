"""Sending an email through SES."""

from hookpost_core.model.mail.emails import Email
from hookpost_core.runtime import aws
from hookpost_core.runtime.settings import settings


def send(to: str, email: Email) -> None:
    def text(content: str) -> dict[str, str]:
        return {"Data": content, "Charset": "UTF-8"}

    aws.client("ses").send_email(
        Source=settings().from_email,
        Destination={"ToAddresses": [to]},
        Message={
            "Subject": text(email.subject),
            "Body": {"Text": text(email.text), "Html": text(email.html)},
        },
    )
