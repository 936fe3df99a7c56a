"""For the commands that call AWS, and not the stack's API."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from hookpost.cli.output import Failure

Stack = Annotated[str, typer.Option(help="The name of the CloudFormation stack.")]
Region = Annotated[str | None, typer.Option(help="Without it, that of your AWS profile.")]


@contextmanager
def calling_aws() -> Iterator[Any]:
    """Gives boto3, which is optional, and turns its errors into failures."""
    try:
        import boto3  # noqa: PLC0415
        from botocore.exceptions import BotoCoreError, ClientError  # noqa: PLC0415
    except ModuleNotFoundError:
        raise Failure('This needs boto3. Install the extra "aws": pip install ".[aws]"') from None
    try:
        yield boto3
    except (BotoCoreError, ClientError) as error:
        raise Failure(str(error)) from None
