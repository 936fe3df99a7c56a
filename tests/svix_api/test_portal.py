import pytest

ACCESS = "/api/v1/auth/app-portal-access/"


def links(world, tenant="acme"):
    return world.get(f"/v1/tenants/{tenant}/portal-links")["items"]


@pytest.mark.parametrize(
    ("body", "read_only"),
    [
        ({}, False),
        ({"readOnly": True}, True),
        ({"capabilities": []}, True),
        ({"readOnly": False, "capabilities": ["ViewBase", "ManageEndpoint"]}, True),
    ],
)
def test_portal_access_short_of_all_is_read_only(world, app, body, read_only):
    world.post(ACCESS + "acme", body)
    (link,) = links(world)
    assert link["readOnly"] == read_only


def test_the_api_says_what_a_portals_token_is_for(world, app):
    token = world.post(ACCESS + "acme", {})["token"]
    for path in (f"{app}/endpoint", "/v1/tenants/acme/endpoints"):
        answer = world.request("GET", path, key=token)
        assert (answer.status, "portal's token" in answer.json["detail"]) == (401, True)
        assert "revoked" not in answer.json["detail"]


def test_expiring_all_ends_the_links_of_that_application_alone(world, app):
    world.call("PUT", "/api/v1/app/other", {"name": "Other"})
    for tenant in ("acme", "acme", "other"):
        world.post(ACCESS + tenant, {})
    world.post("/api/v1/auth/app/acme/expire-all", {"expiry": 0, "sessionIds": []})
    assert (len(links(world)), len(links(world, "other"))) == (0, 1)
    assert world.request("POST", "/api/v1/auth/app/nobody/expire-all", {}).status == 404


def test_logging_out_ends_the_callers_own_link_and_never_a_key(world, app):
    own, _ = (world.post(ACCESS + "acme", {"readOnly": True})["token"] for _ in range(2))
    callers = (None, "hpk_wrong", "hpl_wrong", world.key, own, own)
    statuses = [world.request("POST", "/api/v1/auth/logout", key=key).status for key in callers]
    assert (statuses, len(links(world))) == ([401, 401, 401, 403, 204, 401], 1)
