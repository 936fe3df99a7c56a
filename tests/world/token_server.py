"""A real OAuth 2 token server on loopback, built with Authlib."""

import socket
from contextlib import contextmanager
from types import SimpleNamespace

from authlib.integrations.flask_oauth2 import AuthorizationServer
from authlib.oauth2.rfc6749 import ClientMixin, grants
from flask import Flask, request

from hookpost.local.stack import serving

# Both contain characters that must be encoded in a form and in Basic authentication.
CLIENT_ID, CLIENT_SECRET = "hook:post", "s3cret +/%41&="


class _Client(ClientMixin):
    def get_client_id(self):
        return CLIENT_ID

    def check_client_secret(self, secret):
        return secret == CLIENT_SECRET

    def check_endpoint_auth_method(self, _method, _endpoint):
        return True

    def check_grant_type(self, grant_type):
        return grant_type == "client_credentials"

    def get_allowed_scope(self, scope):
        return scope or ""


@contextmanager
def token_server(method="client_secret_basic"):
    """Serve the client credentials grant to a client that authenticates by `method`.

    Yield an object with the server's `url`, the `tokens` that it has issued, and the `forms` that
    were posted to it.
    """
    app, seen = Flask(__name__), SimpleNamespace(tokens=[], forms=[])
    app.config["OAUTH2_TOKEN_EXPIRES_IN"] = {"client_credentials": 600}
    server = AuthorizationServer(
        app,
        query_client=lambda id: _Client() if id == CLIENT_ID else None,
        save_token=lambda token, _: seen.tokens.append(token["access_token"]),
    )

    class Grant(grants.ClientCredentialsGrant):
        TOKEN_ENDPOINT_AUTH_METHODS = (method,)

    @app.post("/token")
    def token():
        seen.forms.append(request.form.to_dict())
        return server.create_token_response()

    server.register_grant(Grant)
    with socket.create_server(("127.0.0.1", 0)) as listener, serving(app, listener):
        seen.url = f"http://127.0.0.1:{listener.getsockname()[1]}/token"
        yield seen
