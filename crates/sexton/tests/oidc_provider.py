"""Runs oidc-provider-mock on a free loopback port, which it prints, until its input closes."""

import base64
import hashlib
import logging
import re
import sys
import threading

import flask
import oidc_provider_mock  # type: ignore[import-untyped]
from werkzeug.serving import make_server

app: flask.Flask = oidc_provider_mock.app(require_nonce=True)
challenges: set[str] = set()


@app.before_request
def require_pkce() -> None:
    """The package itself ignores PKCE (RFC 7636)."""
    request = flask.request
    if request.path == "/oauth2/authorize" and request.args["code_challenge_method"] == "S256":
        challenges.add(request.args["code_challenge"])
    if request.path == "/oauth2/token":
        digest = hashlib.sha256(request.form["code_verifier"].encode()).digest()
        if base64.urlsafe_b64encode(digest).rstrip(b"=").decode() not in challenges:
            flask.abort(400)


@app.after_request
def drop_style_sheet(response: flask.Response) -> flask.Response:
    """The package's pages link to another host, which a browser in a test must not call."""
    if response.mimetype == "text/html":
        response.set_data(re.sub(rb"<link[^>]*>", b"", response.get_data()))
    return response


logging.disable()
server = make_server("127.0.0.1", 0, app)
threading.Thread(target=server.serve_forever, daemon=True).start()
print(server.server_port, flush=True)
sys.stdin.read()
