"""An SMTP server that demands TLS and a login. It prints its port, and then each mail as a line of JSON."""

import asyncio
import json
import ssl
import sys
from base64 import b64decode
from email import message_from_bytes, policy

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword, Session


class Printer:
    async def handle_RCPT(self, server: SMTP, session: Session, envelope: Envelope, to: str, options: object) -> str:
        if to.startswith("closed"):
            return "550 5.1.1 User unknown"
        envelope.rcpt_tos.append(to)
        return "250 OK"

    async def auth_XOAUTH2(self, server: SMTP, words: list[str]) -> AuthResult:
        return AuthResult(success=b64decode(words[1]) == b"user=sync\1auth=Bearer mail-token\1\1", handled=False)

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        mail = message_from_bytes(envelope.original_content or b"", policy=policy.default)
        parts = {part.get_content_type(): part.get_content() for part in mail.walk() if not part.is_multipart()}
        print(json.dumps({"to": envelope.rcpt_tos, "subject": mail["subject"], **parts}), flush=True)
        return "250 OK"


def log_in(server: SMTP, session: Session, envelope: Envelope, mechanism: str, login: object) -> AuthResult:
    return AuthResult(success=login == LoginPassword(b"sync", b"mail-password"), handled=False)


async def main(security: str, pem: str) -> None:
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(pem)
    upgrade = tls if security == "starttls" else None

    def connection() -> SMTP:
        return SMTP(
            Printer(),
            hostname="mail.test",
            tls_context=upgrade,
            authenticator=log_in,
            auth_required=True,
            auth_require_tls=upgrade is not None,
        )

    wrapper = tls if security == "implicit" else None
    server = await asyncio.get_running_loop().create_server(connection, "127.0.0.1", 0, ssl=wrapper)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main(sys.argv[1], sys.argv[2]))
