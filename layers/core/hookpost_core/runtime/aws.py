"""The boto3 clients, made on first use and shared among threads."""

import os
import ssl
import threading
from functools import cache
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.httpsession import create_urllib3_context, get_cert_path

from hookpost_core import __version__
from hookpost_core.runtime.concurrency import MAX_WORKERS

# boto3 cannot make two clients at once.
creation_lock = threading.Lock()


def client(service: str, *, retry: bool = True) -> Any:
    """Return the shared client for an AWS service.

    Pass `retry=False` for a call that must not be repeated when its reply is lost.
    """
    with creation_lock:
        return _client(service, retry)


def warm_up() -> None:
    """Create the DynamoDB and SQS clients ahead of the first request.

    Call this while the handler is imported. Lambda gives its init phase a whole processor, but
    gives a request only the share that the function's memory size pays for.
    """
    client("dynamodb")
    client("sqs")


@cache
def _client(service: str, retry: bool) -> Any:
    config = Config(
        connect_timeout=2,
        read_timeout=3 if service in {"dynamodb", "sqs"} else 6,
        retries={"mode": "standard", "total_max_attempts": 4 if retry else 1},
        max_pool_connections=2 * MAX_WORKERS,
        tcp_keepalive=True,
        # Without this, botocore builds its long user agent twice for every call.
        user_agent=f"Hookpost/{__version__}",
    )
    new_client = boto3.client(
        service, config=config, endpoint_url=os.environ.get("LOCAL_AWS_URL") or None
    )
    _load_roots_once(new_client._endpoint.http_session)
    return new_client


def _load_roots_once(session: Any) -> None:
    """Make a botocore HTTP session use one shared TLS context for all its connections.

    By itself, botocore parses the trusted root certificates again for each new connection, which
    takes about 20 ms of CPU. It has no setting to prevent that, so this replaces a private method.
    The layer pins botocore's version, and a test checks that the replacement still works.
    """

    def use_shared_roots(pool: Any, url: str, verify: bool | str) -> None:
        if url.startswith("https:"):
            with creation_lock:
                pool.conn_kw["ssl_context"] = _roots(get_cert_path(verify))
            pool.cert_reqs = "CERT_REQUIRED"

    session._setup_ssl_cert = use_shared_roots


@cache
def _roots(path: str) -> ssl.SSLContext:
    """Return a TLS context that trusts the root certificates in this file."""
    context: ssl.SSLContext = create_urllib3_context()
    context.load_verify_locations(path)
    return context


def error_code(error: BotoCoreError | ClientError) -> str:
    """Return AWS's error code, or the name of botocore's exception if AWS gave no answer."""
    if isinstance(error, ClientError):
        return str(error.response.get("Error", {}).get("Code", ""))
    return type(error).__name__
