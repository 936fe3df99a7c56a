"""Bring Svix up to date with an export of endpoints, before customers move back there.

    hookpost endpoints export --tenant acme | SVIX_AUTH_TOKEN=… python back_to_svix.py SVIX_URL

It prints what must be done by hand, and exits with 1 if there is anything to do.
"""

import json
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from svix import api, models

Row = dict[str, Any]


def fields_to_copy_by_hand(row: Row) -> list[str]:
    """Return the row's fields that Svix lacks or has in another form, or that the export masked."""
    found = {name: row[name] for name in ("headers", "oauth2", "filter", "bodyTemplate", "ordered")}
    found |= {
        "url": "********" in row["url"],
        "secret": not row["secret"].startswith("whsec_"),
        "extraSignature": row["extraSignature"] not in (None, "svix"),
        "eventTypes": "*" in "".join(row["eventTypes"]),
        # A note may mean that the import from Svix was incomplete, so that the endpoint never
        # worked in Hookpost.
        "disabledNote": row["disabledNote"],
    }
    return [name for name, value in found.items() if value]


def restore(svix: api.Svix, app: str, rows: list[Row]) -> Iterator[str]:
    """Add or change the application's endpoints, and yield what is left to do."""
    # The export is oldest first too, so endpoints that share a URL are paired in the same order.
    oldest_first = api.EndpointListOptions(limit=250, order=models.Ordering.ASCENDING)
    unmatched = svix.endpoint.list(app, oldest_first).data
    names = {row["externalId"] for row in rows} - {None}
    for row in rows:
        named = (e for e in unmatched if row["externalId"] in {e.id, e.uid} - {None})
        same_url = (e for e in unmatched if e.url == row["url"] and not names & {e.id, e.uid})
        if theirs := next(named, None) or next(same_url, None):
            unmatched.remove(theirs)
        fields, key = fields_to_copy_by_hand(row), None
        if theirs:
            key = svix.endpoint.get_secret(app, theirs.id).key
            their_headers = svix.endpoint.get_headers(app, theirs.id)
            if not row["headers"] and (their_headers.headers or their_headers.sensitive):
                fields.append("headers at Svix")
            # This is an Ed25519 key. Rotating it would lose the private key, which only Svix has.
            if not key.startswith("whsec_"):
                fields.append("signing key at Svix")
        if row["previousSecret"] and key not in (row["secret"], row["previousSecret"]["secret"]):
            # After a rotation, Svix would sign with its own old secret and not with this one.
            fields.append("previousSecret")
        if fields:
            state = f"Svix's {theirs.id} is unchanged" if theirs else "Svix does not have it"
            yield (
                f"{app} {row['url']}: not copied, because of its {', '.join(fields)}. "
                f"{state}, so carry over its URL, secret, events and state by hand too."
            )
            continue
        settings = {
            "url": row["url"],
            "description": row["description"] or "",
            "event_types": row["eventTypes"] or None,
            "channels": row["channels"] or None,
            "throttle_rate": row["rateLimit"],
            "metadata": row["metadata"],
            "disabled": row["disabled"],
        }
        if theirs is None:
            # `endpoints import` generates external ids with colons, which a Svix uid cannot hold.
            uid = None if ":" in (row["externalId"] or "") else row["externalId"]
            svix.endpoint.create(app, models.EndpointIn(uid=uid, secret=row["secret"], **settings))
            continue
        svix.endpoint.patch(app, theirs.id, models.EndpointPatch(**settings))
        if key != row["secret"]:
            rotation = models.EndpointSecretRotateIn(key=row["secret"])
            svix.endpoint.rotate_secret(app, theirs.id, rotation)
    for endpoint in unmatched:
        yield f"{app} {endpoint.url}: not in the export. Delete it if its customer has."


def main() -> int:
    svix = api.Svix(os.environ["SVIX_AUTH_TOKEN"], api.SvixOptions(server_url=sys.argv[1]))
    by_app = defaultdict(list)
    for row in map(json.loads, sys.stdin):
        if row["tenant"] != "_operator":
            by_app[row["tenant"]].append(row)
    if not by_app:
        print("The export is empty. Compare the endpoints at Svix by hand.")
        return 1
    exit_code = 0
    for app, rows in by_app.items():
        # A tenant id that is not a Svix id is used as a uid. A customer who joined after the move
        # has no application at Svix yet.
        if not re.fullmatch(r"app_\w{27}", app):
            svix.application.get_or_create(models.ApplicationIn(name=app, uid=app))
        for task in restore(svix, app, rows):
            print(task)
            exit_code = 1
    return exit_code


if __name__ == "__main__":
    sys.exit(main())
