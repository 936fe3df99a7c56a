"""Brings Svix up to date with an export of endpoints, before customers move back there.

    hookpost endpoints export --tenant acme | SVIX_AUTH_TOKEN=… python back_to_svix.py SVIX_URL

It prints what must be done by hand, and exits with 1 if there is any such thing.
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


def by_hand(row: Row) -> list[str]:
    """The fields that Svix has in another form or not at all, or that the export has masked."""
    found = {name: row[name] for name in ("headers", "oauth2", "filter", "bodyTemplate", "ordered")}
    found |= {
        "url": "********" in row["url"],
        "secret": not row["secret"].startswith("whsec_"),
        "extraSignature": row["extraSignature"] not in (None, "svix"),
        "eventTypes": "*" in "".join(row["eventTypes"]),
        "disabledNote": row["disabledNote"],  # it may never have worked here
    }
    return [name for name, value in found.items() if value]


def restore(svix: api.Svix, app: str, rows: list[Row]) -> Iterator[str]:
    """Add or change the application's endpoints, and yield what is left to do."""
    oldest_first = api.EndpointListOptions(
        limit=250, order=models.Ordering.ASCENDING
    )  # as the rows
    unmatched = svix.endpoint.list(app, oldest_first).data
    names = {row["externalId"] for row in rows} - {None}
    for row in rows:
        named = (e for e in unmatched if row["externalId"] in {e.id, e.uid} - {None})
        same_url = (e for e in unmatched if e.url == row["url"] and not names & {e.id, e.uid})
        if theirs := next(named, None) or next(same_url, None):
            unmatched.remove(theirs)
        fields, key = by_hand(row), None
        if theirs:
            key = svix.endpoint.get_secret(app, theirs.id).key
            their_headers = svix.endpoint.get_headers(app, theirs.id)
            if not row["headers"] and (their_headers.headers or their_headers.sensitive):
                fields.append("headers at Svix")
            if not key.startswith("whsec_"):  # a rotation would lose the only private key
                fields.append("signing key at Svix")
        if row["previousSecret"] and key not in (row["secret"], row["previousSecret"]["secret"]):
            fields.append("previousSecret")  # a rotation at Svix would not keep that one signing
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
            # An id that `endpoints import` has made holds colons, which a uid cannot.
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
        if not re.fullmatch(r"app_\w{27}", app):  # a uid, which Svix lacks for a newer customer
            svix.application.get_or_create(models.ApplicationIn(name=app, uid=app))
        for task in restore(svix, app, rows):
            print(task)
            exit_code = 1
    return exit_code


if __name__ == "__main__":
    sys.exit(main())
