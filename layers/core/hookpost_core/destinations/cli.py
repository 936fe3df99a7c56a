"""The kind `cli`: `hookpost listen` fetches each request, and POSTs it on a developer's machine.

Hookpost itself sends nothing to such an endpoint. `send/listener.py` hands the requests out and
records the replies.
"""

from collections.abc import Mapping

from hookpost_core.destinations.interface import Check
from hookpost_core.model.endpoint.constraints import Constraints
from hookpost_core.model.endpoint.endpoints import Config
from hookpost_core.model.refusals import Invalid
from hookpost_core.model.request import urls


def checks(current: Config, constraints: Constraints) -> Mapping[str, Check]:
    return {
        # Only the listener connects to this URL, so plain http and private addresses are allowed.
        "url": lambda given: urls.with_saved_credentials(
            urls.checked(given, allow_http=True, allowed=None), current.url
        ),
        "oauth2": _refuse_oauth2,
    }


def _refuse_oauth2(given: object) -> None:
    if given is not None:
        raise Invalid("oauth2", "is not for a cli endpoint, whose listener would get the token.")


def shown(config: Config) -> Mapping[str, object]:
    return {"url": address(config), "oauth2": None}


def address(config: Config) -> str:
    return urls.masked(config.url)
