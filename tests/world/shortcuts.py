"""Leaving out the work of botocore and moto that decides nothing. It was most of the suite's time.

botocore still checks and serializes each request and parses each reply, and moto's own handlers
still give every answer.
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
    """What moto answers, without its HTTP server. None if it refuses: that changes nothing, so the
    caller can ask again the long way for the error in its proper form."""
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
    """A call that may be disturbed goes the long way, because botocore's retries are part of it."""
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
    lex = ConditionExpressionParser._lex_condition_expression
    tokens = cache(lambda expression: tuple(lex(ConditionExpressionParser(expression, {}, {}))))
    patch.setattr(
        ConditionExpressionParser,
        "_lex_condition_expression",
        lambda parser: deque(tokens(parser.condition_expression)),
    )
    patch.setattr(BaseBackend, "urls", property(cache(BaseBackend.urls.fget)))
    patterns = sorted(backend_index.backend_url_patterns, key=lambda pair: pair[0] != "sqs")
    patch.setattr(backend_index, "backend_url_patterns", patterns)
    patch.setattr(responses, "method_names_from_class", cache(responses.method_names_from_class))
    patch.setattr(UserAgentString, "to_string", lambda _: "tests")


def _backup(table, _memo):
    """moto copies the whole table before a transaction. The stack's transactions never change an
    item in place, so the copy of its table, which is the one with indexes, can share the items."""
    backup, copied = copy.copy(table), dict if table.global_indexes else copy.deepcopy
    backup.items = defaultdict(dict, {key: copied(items) for key, items in table.items.items()})
    return backup
