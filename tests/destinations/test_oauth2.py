import base64
import json
from urllib.parse import quote

import pytest

from tests.dashboard.visitor import Browser, page_of
from tests.world.receiver import reply
from tests.world.stack import MINUTE
from tests.world.token_server import CLIENT_ID, CLIENT_SECRET, token_server

MASK = "********"
ONCE = {"delays": [], "maxAttempts": 1, "timeoutSeconds": 1}


def client(url, **more):
    return {"tokenUrl": url, "clientId": CLIENT_ID, "clientSecret": CLIENT_SECRET, **more}


def send(world, number=1):
    for _ in range(number):
        world.publish()
    world.run()


def bearers(endpoint):
    return [r.headers["authorization"].removeprefix("Bearer ") for r in endpoint.requests]


@pytest.mark.parametrize(
    ("method", "asked"), [("client_secret_basic", 2), ("client_secret_post", 3)]
)
def test_a_token_is_reused_until_near_its_expiry(world, method, asked):
    with token_server(method) as server:
        endpoint = world.endpoint(oauth2=client(server.url, scope="a b", audience="api"))
        send(world, 2)
        for minutes in (8, 1.5):
            world.clock.sleep(int(minutes * MINUTE))
            send(world)
    first, second = server.tokens
    assert bearers(endpoint) == [first, first, first, second]
    assert len(server.forms) == asked
    assert server.forms[-1].items() >= {"scope": "a b", "audience": "api"}.items()


def test_a_401_drops_the_token_and_no_credential_is_shown_or_lent_to_another_endpoint(world, logs):
    def echo(_, request):
        said = request.headers["authorization"]
        return reply(401, f"{said.split()[1]} {CLIENT_SECRET}".encode(), WWW_Authenticate=said)

    with token_server() as server:
        fields = {"oauth2": client(server.url), "description": "large " * 160}
        endpoint, other = (
            world.endpoint(world.receiver().first(echo), **fields),
            world.endpoint(**fields),
        )
        send(world)
        endpoint.resend()
        world.run()
    assert sorted(bearers(endpoint) + bearers(other)) == sorted(set(server.tokens))
    delivery, browser = endpoint.delivery(), Browser(world)
    assert delivery["attempts"][0]["responseBody"] == f"{MASK} {MASK}"
    browser.enter()
    of_delivery = f"/deliveries/{delivery['id']}"
    pages = [
        browser.read(page_of(endpoint) + p)
        for p in ("", "/edit", of_delivery, of_delivery + "/curl")
    ]
    assert "authorization: FILL_IN" in pages[-1]
    history = world.get("/v1/tenants/acme/history")
    shown = str([pages, delivery, endpoint.get(), history, [vars(record) for record in logs]])
    assert not [secret for secret in ("s3cret", *server.tokens) if secret in shown]
    others = [item for item in world.items() if not item["pk"]["S"].startswith("token#")]
    assert not [token for token in server.tokens if token in str(others)]


def test_a_token_server_that_gives_no_token_is_a_clear_error(world, dns):
    echo = json.dumps({"error": "invalid_client", "error_description": f"Not {CLIENT_SECRET}"})
    hanging, elsewhere = world.receiver(), world.receiver()
    hanging.answer = hanging.hang
    dns["inside.example"] = ["10.0.0.1"]
    answers = {
        "Redirects are not followed": reply(302, Location=elsewhere.url),
        "not with JSON": reply(200, b"<html>Sign in</html>"),
        "does not fit": reply(200, rb'{"access_token": "a\r\nX-Evil: 1"}'),
        f"401 (invalid_client: Not {MASK})": reply(401, echo.encode()),
        f"200 (invalid_client: Not {MASK})": reply(200, echo.encode()),
        "200 (bad_auth)": reply(200, b'{"ok": false, "message": "bad_auth", "hint": "unsaid"}'),
        "200 (Unknown app)": reply(200, b'{"status": "error", "errorMessage": "Unknown app"}'),
        "200 (bad id)": reply(200, b'{"code": 10003, "msg": "bad id"}'),
        "200 (wrong_secret: Try again)": reply(
            200, b"error=wrong_secret&error_description=Try+again"
        ),
        "holds an access_token": reply(200, b'{"msg": "ok", "data": {"accessToken": "t"}}'),
        "Check tokenUrl": reply(200, b'{"success": true, "message": "a1/b2"}'),
        f"200 (unsupported_client_authentication_method: Trace {MASK})": reply(
            200,
            b'{"error": "unsupported_client_authentication_method", "detail": "Trace %s"}'
            % (b"a1/" * 9),
        ),
        "answered 200.": reply(200, b'{"success": false, "errorCode": 40001}'),
        f"200 (bad: {MASK})": reply(200, b"error=bad&detail=" + quote(CLIENT_SECRET, "+").encode()),
        "400 (Wrong id)": reply(400, b'{"error": {"message": "Wrong id", "code": 1}}'),
        "403 (E42: No way)": reply(403, b'{"errorCode": "E42", "errorSummary": "No way"}'),
        "422 (Too wide)": reply(422, b'{"errors": [{"detail": "Too wide"}]}'),
        "429 (Quota used up)": reply(429, b"Quota used up\n"),
        "502.": reply(502, b"<html>Bad gateway</html>"),
    }
    urls = {words: world.receiver(answer).url for words, answer in answers.items()}
    urls |= {"(timeout)": hanging.url, "(blocked)": "https://inside.example/token"}
    endpoints = {w: world.endpoint(oauth2=client(url), retryPolicy=ONCE) for w, url in urls.items()}
    send(world)
    for words, endpoint in endpoints.items():
        (attempt,) = endpoint.delivery()["attempts"]
        assert attempt["error"] == "auth" and words in attempt["errorDetail"]
        assert not (endpoint.requests or attempt["requestHeaders"] or attempt["responseBody"])
    assert not elsewhere.requests


def test_the_mask_keeps_the_secret_for_the_same_server_alone(world):
    with token_server() as server:
        endpoint = world.endpoint(oauth2=client(server.url))
        shown = endpoint.get()["oauth2"]
        endpoint.patch(oauth2=shown | {"scope": "new"})
        send(world)
    assert shown["clientSecret"] == MASK and bearers(endpoint) == server.tokens != []
    for change, field in [
        ({"oauth2": shown | {"tokenUrl": "https://example.com/token"}}, "oauth2.clientSecret"),
        ({"oauth2": client("https://10.0.0.1/token")}, "oauth2.tokenUrl"),
        ({"oauth2": client(server.url, clientId=" ")}, "oauth2.clientId"),
        ({"oauth2": shown | {"params": {"scope": "a"}}}, "oauth2.params"),
        ({"oauth2": shown | {"params": {"password": "a"}}}, "oauth2.params"),
        ({"oauth2": shown | {"params": {"apikey": "a"}}}, "oauth2.params"),
        ({"oauth2": shown | {"params": {"a b": "a"}}}, "oauth2.params"),
        ({"oauth2": shown | {"params": dict.fromkeys("abcdefghijk", "a")}}, "oauth2.params"),
        ({"oauth2": shown | {"params": {"a": "x" * 1025}}}, "oauth2.params.a"),
        ({"oauth2": shown | {"params": {"a": "b\nc"}}}, "oauth2.params.a"),
        ({"headers": {"Authorization": "x"}}, "oauth2"),
    ]:
        answer = world.request("PATCH", endpoint.path, change)
        assert (answer.status, answer.json["field"]) == (422, field)


def test_the_form_swaps_a_header_for_oauth2_and_never_shows_the_secret(world):
    endpoint, browser = world.endpoint(headers={"Authorization": "Bearer old"}), Browser(world)
    browser.enter()
    typed = {f"oauth2.{name}": text for name, text in client("https://example.com/t").items()}
    form = browser.form(page_of(endpoint) + "/edit", "/edit", **typed)
    refused = form.send()
    assert refused.status == 422 and "Keep one" in refused.text and "s3cret" not in refused.text
    form.send(headers="")
    browser.form(page_of(endpoint) + "/edit", "/edit").send(**{"oauth2.scope": "a"})
    assert endpoint.get()["oauth2"] == client("https://example.com/t", clientSecret=MASK, scope="a")


@pytest.mark.parametrize("refusal", [401, reply(200, b'{"error": "invalid_client"}')])
def test_a_server_that_does_not_decode_basic_credentials_gets_them_as_they_are(world, refusal):
    def answer(_, request):
        wanted = "Basic " + base64.b64encode(b"id:c2VjcmV0cw==").decode()
        granted = reply(200, b'{"access_token": "granted", "expires_in": 600}')
        return granted if request.headers.get("authorization") == wanted else refusal

    server = world.receiver(answer)
    endpoint = world.endpoint(oauth2=client(server.url, clientId="id", clientSecret="c2VjcmV0cw=="))
    for _ in range(2):
        send(world)
        world.clock.sleep(10 * MINUTE)
    assert bearers(endpoint) == ["granted"] * 2
    # The first token takes two requests. The second takes one, because the encoding of the
    # credentials that worked is now tried first.
    assert len(server.requests) == 3


def test_params_go_with_the_request_and_through_the_form(world):
    params = {"resource": "api://hooks?a=b&c", "project_key": "t"}
    with token_server() as server:
        endpoint, browser = world.endpoint(oauth2=client(server.url, params=params)), Browser(world)
        send(world)
    assert server.forms == [{"grant_type": "client_credentials"} | params]

    browser.enter()
    edit = page_of(endpoint) + "/edit"
    browser.form(edit, "/edit").send(**{"oauth2.scope": "a"})
    assert endpoint.get()["oauth2"]["params"] == params
    for typed, words in (("resource", "no = in line 1"), ("resource=", "resource is required")):
        assert words in browser.form(edit, "/edit").send(**{"oauth2.params": typed}).text
    browser.form(edit, "/edit").send(**{"oauth2.params": " resource = other \r\n"})
    assert endpoint.get()["oauth2"]["params"] == {"resource": "other"}
    assert "resource other" in browser.read(page_of(endpoint))
