"""The stack's own Svix API stands in for Svix, with the tenant `there` as its application."""

import json
import runpy

from svix import api

from hookpost import Client
from hookpost.local.template import ROOT
from hookpost.transport import encoder

URL = "https://shop.example/hook"


def test_what_customers_changed_goes_back_and_the_rest_is_named(world, served):
    def add(tenant, **fields):
        return world.post(f"/v1/tenants/{tenant}/endpoints", {"url": URL} | fields)

    def settings(tenant):
        rows = json.loads(encoder.encode([e.endpoint for e in Client().export_endpoints(tenant)]))
        return rows, {(r["url"], r["secret"], tuple(r["eventTypes"])) for r in rows}

    add("there", externalId="moved", eventTypes=["a.b"])
    deleted = add("there", externalId="deleted", url=URL + "/deleted")
    add("here", externalId="moved", url=URL + "/new")
    add("here", externalId="keyed", url=URL + "/keyed", headers={"X-Key": "k"})
    add("here", url=URL + "/added", eventTypes=["c.d"])
    rows, wanted = settings("here")

    restore = runpy.run_path(str(ROOT / "examples/back_to_svix.py"))["restore"]
    svix = api.Svix(world.key, api.SvixOptions(server_url=served))
    for _ in range(2):
        assert list(restore(svix, "there", rows)) == [
            "there/keyed: check its headers.",
            f"there/{deleted['id']}: not in the export. Delete it if its customer has.",
        ]
        assert settings("there")[1] == wanted | {(deleted["url"], deleted["secret"], ())}
