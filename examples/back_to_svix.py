"""Brings Svix up to date with an export of endpoints, before customers move back there.

    hookpost endpoints export --tenant acme | SVIX_AUTH_TOKEN=… python back_to_svix.py SVIX_URL

It prints what must be done by hand, and exits with 1 if there is any such thing.
"""

import hashlib
import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from svix import api, models

# Svix has these in another form, or the export has them masked.
BY_HAND = ("headers", "oauth2", "filter", "bodyTemplate", "ordered")


def restore(svix: api.Svix, app: str, rows: list[dict[str, Any]]) -> Iterator[str]:
    """Add or change the application's endpoints, and yield what is left to do."""
    theirs = svix.endpoint.list(app, api.EndpointListOptions(limit=250)).data
    unmatched = {endpoint.id for endpoint in theirs if not endpoint.disabled}
    for row in rows:
        name = row["externalId"] or hashlib.sha256(row["secret"].encode()).hexdigest()[:24]
        id = next((e.id for e in theirs if name in (e.id, e.uid)), None)
        unmatched.discard(id)
        if "********" in row["url"] or not row["secret"].startswith("whsec_"):
            yield f"{app}/{name}: not copied, because of its URL's credentials or its signing key."
            continue
        settings = {
            "url": row["url"],
            "description": row["description"] or "",
            "event_types": row["eventTypes"] or None,
            "channels": row["channels"] or None,
            "disabled": row["disabled"],
        }
        if id is None:
            svix.endpoint.create(app, models.EndpointIn(uid=name, secret=row["secret"], **settings))
        else:
            svix.endpoint.patch(app, id, models.EndpointPatch(**settings))
            if svix.endpoint.get_secret(app, id).key != row["secret"]:
                rotation = models.EndpointSecretRotateIn(key=row["secret"])
                svix.endpoint.rotate_secret(app, id, rotation)
        patterns = ["eventTypes"] if "*" in "".join(row["eventTypes"]) else []
        if fields := [field for field in BY_HAND if row[field]] + patterns:
            yield f"{app}/{name}: check its {', '.join(fields)}."
    for id in sorted(unmatched):
        yield f"{app}/{id}: not in the export. Delete it if its customer has."


def main() -> int:
    svix = api.Svix(os.environ["SVIX_AUTH_TOKEN"], api.SvixOptions(server_url=sys.argv[1]))
    by_app = defaultdict(list)
    for row in map(json.loads, sys.stdin):
        by_app[row["tenant"]].append(row)
    left = [task for app, rows in by_app.items() for task in restore(svix, app, rows)]
    print(*left, sep="\n")
    return 1 if left else 0


if __name__ == "__main__":
    sys.exit(main())
