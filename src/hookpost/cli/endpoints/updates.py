"""Comparing an imported row with the endpoint that is already there, and applying the row."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Any

from msgspec import Struct

from hookpost.cli.endpoints import differences
from hookpost.cli.endpoints.differences import Difference
from hookpost.cli.endpoints.rows import Row
from hookpost.cli.output import counted, err
from hookpost.client import Client, path
from hookpost.resources import Endpoint, Page
from hookpost.transport import ApiError
from hookpost_core.model.endpoint import endpoint_secrets
from hookpost_core.model.refusals import Invalid
from hookpost_core.model.request import signatures, urls
from hookpost_core.model.request.headers import MASK


class Comparison(Struct, frozen=True):
    differences: list[Difference]
    not_compared: dict[str, str]  # what the API masks, in words, by field


class Updater:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._default_policy = cache(self._ask_for_default_policy)

    def compare(self, found: Endpoint, row: Row) -> Comparison:
        different = differences.of_fields(found, row, self._default_policy)
        if "secret" in row and self._secret_differs(found, row):
            different.append(Difference("secret"))
        return Comparison(different, differences.masked(found, row))

    def apply(self, found: Endpoint, row: Row, comparison: Comparison) -> None:
        """Write what differs, and what could not be compared. A new secret is rotated in."""
        fields = {*(d.field for d in comparison.differences), *comparison.not_compared}
        if change := {k: v for k, v in differences.as_change(found, row).items() if k in fields}:
            self._client.transport.send("PATCH", path(found.tenant, found.id), body=change)
        if "secret" in fields:
            self._client.rotate_secret(found.tenant, found.id, secret=row["secret"])

    def check(self, found: Endpoint, row: Row) -> None:
        """Raise what the stack would answer to the row, and change nothing.

        The stack checks only new endpoints, for which a mask stands for nothing.
        """
        headers = {n: "" if v == MASK else v for n, v in (row.get("headers") or {}).items()}
        url = row["url"]
        if urls.userinfo(url):
            url = urls.with_userinfo(url, "user")
        body = differences.as_change(found, row) | {"url": url, "headers": headers}
        # `compare` checks these two, and knows that an unchanged one is not held to today's rules.
        body |= {"filter": None, "bodyTemplate": None}
        if row.get("oauth2") and row["oauth2"].get("clientSecret") == MASK:
            body["oauth2"] = row["oauth2"] | {"clientSecret": "saved"}
        try:
            self._client.transport.send("POST", f"{path(found.tenant)}/endpoints/check", body=body)
        except ApiError as refusal:
            if refusal.field != "tenant":  # a full tenant can still have its endpoints changed
                raise

    def _secret_differs(self, found: Endpoint, row: Row) -> bool:
        secret, signing = row["secret"], row.get("signing", found.signing) or "hmac"
        # An export has the public key in place of the private one.
        if signatures.standard_key(secret) == found.public_key:
            return False
        shown = endpoint_secrets.as_shown(secret)
        # Without this check an update would change the signing, and only then fail to rotate.
        if signatures.is_private_key(secret) != (signing == "ed25519"):
            raise Invalid("secret", f"is not of the kind that signing {signing} takes.")
        return self._client.secret(found.tenant, found.id) != shown

    def _ask_for_default_policy(self) -> str:
        policies = self._client.transport.call("GET", "/v1/retry-policies", Page[dict[str, Any]])
        return next(str(policy["name"]) for policy in policies.items if policy["default"])


def print_not_compared(masked: Iterable[str], source: str, *, written: bool) -> None:
    """One line for each kind of masked value. `source` is like "the file"."""
    cure = f"Written from {source}." if written else f"--update writes {source}'s."
    for what, count in Counter(masked).items():
        err.print(
            f"The {what} of {counted(count, 'endpoint')} could not be compared, "
            f"because the API masks them. {cure}"
        )
