"""A real SMTP server for the tests: `smtp_server.py none|starttls|tls FOLDER`.

It prints its port and then each message that it accepts, as a line of JSON, and ends with its input.
With encryption it takes FOLDER's certificate, and wants the password `hush-hush`.
By XOAUTH2 it lets sexton@example.com in with a token that begins with `good`, twice.
"""

import asyncio
import base64
import email
import email.policy
import json
import logging
import ssl
import sys
import warnings

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword

TURNED_AWAY = {"gone@example.com": "550 No such user", "full@example.com": "452 Mailbox full"}
logins: list[LoginPassword | bytes] = []


class Handler:
    async def auth_XOAUTH2(self, _server: SMTP, arguments: list[str]) -> AuthResult:
        login = base64.b64decode(arguments[1])
        logins.append(login)
        is_good = login.startswith(b"user=sexton@example.com\x01auth=Bearer good")
        is_good &= login.endswith(b"\x01\x01") and logins.count(login) <= 2
        return AuthResult(success=is_good, handled=False)

    async def handle_RCPT(
        self, _server: SMTP, _session: object, envelope: Envelope, address: str, _options: object
    ) -> str:
        if address not in TURNED_AWAY:
            envelope.rcpt_tos.append(address)
        return TURNED_AWAY.get(address, "250 OK")

    async def handle_DATA(self, _server: SMTP, _session: object, envelope: Envelope) -> str:
        message = email.message_from_bytes(
            envelope.original_content or b"", policy=email.policy.SMTP
        )
        headers = {name.lower(): str(value) for name, value in message.items()}
        seen = {"to": envelope.rcpt_tos, "headers": headers, "text": message.get_content()}
        print(json.dumps({**seen, "logins": len(logins)}), flush=True)
        return "250 OK"


def authenticate(
    _server: SMTP, _session: object, _envelope: Envelope, _mechanism: str, login: LoginPassword
) -> AuthResult:
    logins.append(login)
    return AuthResult(success=login.password == b"hush-hush", handled=False)


async def main(encryption: str, folder: str) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    if encryption != "none":
        context.load_cert_chain(f"{folder}/certificate.pem", f"{folder}/key.pem")

    def connection() -> SMTP:
        return SMTP(
            Handler(),
            hostname="localhost",
            tls_context=context if encryption == "starttls" else None,
            authenticator=authenticate,
            auth_required=encryption != "none",
            auth_require_tls=encryption == "starttls",
        )

    server = await asyncio.get_running_loop().create_server(
        connection, "127.0.0.1", 0, ssl=context if encryption == "tls" else None
    )
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


# The tests fail handshakes and logins on purpose.
logging.disable()
warnings.simplefilter("ignore")
asyncio.run(main(*sys.argv[1:]))
