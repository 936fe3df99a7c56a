"""Speeds up the tests by skipping work in botocore and moto that cannot affect a result.

Without these patches, that work takes most of the suite's time. botocore still validates and
serializes each request and parses each reply, and moto's own handlers still give every answer. The
patches rely on private parts of both, so look here first if an upgrade breaks the tests.
"""

import copy
import json
from base64 import b64decode, b64encode
from collections import defaultdict, deque
from functools import cache
from types import SimpleNamespace

from botocore.endpoint import Endpoint
from botocore.parsers import JSONParser
from botocore.useragent import UserAgentString
from moto import backend_index
from moto.core import DEFAULT_ACCOUNT_ID, responses
from moto.core.base_backend import BaseBackend
from moto.core.exceptions import HTTPException, ServiceException
from moto.dynamodb.comparisons import ConditionExpressionParser
from moto.dynamodb.models.table import Table
from moto.dynamodb.responses import DynamoHandler

from hookpost.local.provisioning import REGION

_OK = SimpleNamespace(status_code=200)


def install(patch, aws):
    _skip_http_to_dynamodb(patch, aws)
    _remember_what_never_changes(patch)
    patch.setattr(Table, "__deepcopy__", _backup, raising=False)


def dynamodb_reply(url, headers, body):
    """Call moto's DynamoDB handler without its HTTP layer, and return (status, headers, body).

    Return None if the request must take the normal route: it is for another service, it manages a
    table, or moto refuses it. A refused request has changed nothing, so the caller can safely send
    it again to get the error in its proper form.
    """
    if not url.startswith(f"https://dynamodb.{REGION}.amazonaws.com"):
        return None
    target = headers["X-Amz-Target"]
    operation = (target.decode() if isinstance(target, bytes) else target).partition(".")[2]
    if operation.endswith("Table"):
        return None
    handler = DynamoHandler()
    handler.current_account, handler.region = DEFAULT_ACCOUNT_ID, REGION
    handler.body = json.loads(body, object_hook=_decoded_binary)
    try:
        result = getattr(handler, responses.camelcase_to_underscores(operation))().result
    except (HTTPException, ServiceException):
        return None
    return 200, {}, json.dumps(result, default=lambda binary: b64encode(binary).decode())


def _decoded_binary(value):
    return {"B": b64decode(value["B"])} if "B" in value else value


def _skip_http_to_dynamodb(patch, aws):
    """Make botocore hand DynamoDB requests straight to `dynamodb_reply`.

    While an interceptor is set, requests take the normal route, because a test of a fault needs
    botocore's retries.
    """
    make_request = Endpoint.make_request

    def directly(endpoint, operation, request):
        if aws.interceptor:
            return make_request(endpoint, operation, request)
        with aws.lock:
            reply = dynamodb_reply(request["url"], request["headers"], request["body"])
        if reply is None:
            return make_request(endpoint, operation, request)
        response = {"status_code": 200, "headers": {}, "body": reply[2].encode()}
        return _OK, JSONParser().parse(response, operation.output_shape)

    patch.setattr(Endpoint, "make_request", directly)


def _remember_what_never_changes(patch):
    """Cache what moto and botocore would otherwise compute again for every call."""
    lex = ConditionExpressionParser._lex_condition_expression
    tokens = cache(lambda expression: tuple(lex(ConditionExpressionParser(expression, {}, {}))))
    patch.setattr(
        ConditionExpressionParser,
        "_lex_condition_expression",
        lambda parser: deque(tokens(parser.condition_expression)),
    )
    patch.setattr(BaseBackend, "urls", property(cache(BaseBackend.urls.fget)))
    # The URL patterns are tried in order, so those of SQS, which is called often, go first.
    patterns = sorted(backend_index.backend_url_patterns, key=lambda pair: pair[0] != "sqs")
    patch.setattr(backend_index, "backend_url_patterns", patterns)
    patch.setattr(responses, "method_names_from_class", cache(responses.method_names_from_class))
    patch.setattr(UserAgentString, "to_string", lambda _: "tests")


def _backup(table, _memo):
    """Copy a moto table cheaply, in place of the deep copy that moto makes before a transaction.

    The stack's transactions never change an item in place, so the copy of the stack's table can
    share its items with the original. That table is recognised by having indexes. The items of any
    other table are still copied in depth.
    """
    backup, copy_partition = copy.copy(table), dict if table.global_indexes else copy.deepcopy
    backup.items = defaultdict(
        dict, {key: copy_partition(items) for key, items in table.items.items()}
    )
    return backup
