"""Authentication, from the server's first reply to AuthenticationOk. The server alone decides who gets in."""

from __future__ import annotations

import asyncio
import ipaddress
import logging
from dataclasses import dataclass

from gateway.postgres.link import Link, deadline
from gateway.postgres.messages import (
    INVALID_AUTHORIZATION,
    PROTOCOL_VIOLATION,
    Authentication,
    Fatal,
    Message,
    authentication,
)
from gateway.postgres.scram import SCRAM_PLUS, Scram, failed_exchange
from gateway.postgres.server import Server
from gateway.postgres.settings import PostgresSettings
from gateway.postgres.tls import ListenerTls

log = logging.getLogger(__name__)

_PASSWORDLESS = (
    "the server asked for no password, and it sees only the gateway's address, so this would admit everyone; "
    "require a password in pg_hba.conf, or set allow_passwordless on the gateway"
)
_CHANNEL_BINDING = (
    "SCRAM cannot pass through TLS on both legs with different certificates; give the gateway the database's own "
    "certificate and key (tls_certificate, tls_key), or set log_in_for_clients"
)


class Denied(Exception):
    """The server refused the login, and the client has its error."""


@dataclass(slots=True)
class Login:
    client: Link
    link: Link  # to the server
    server: Server
    settings: PostgresSettings
    tls: ListenerTls | None
    client_address: str

    async def run(self, reply: Message) -> None:
        """Returns when the server has accepted the login and the client has been told."""
        self.link.changed = self.client.changed
        challenged = False
        while (reply := await self._next_request(reply)).authentication != Authentication.OK:
            challenged = True
            await self._answer(reply)
            reply = await self.server.reply(self.link)
        if not (challenged or self.settings.allow_passwordless or is_loopback(self.client_address)):
            log.warning("refused a client at %s: %s", self.client_address, _PASSWORDLESS)
            raise Fatal(INVALID_AUTHORIZATION, _PASSWORDLESS)
        self.client.write(reply.encode())

    async def _next_request(self, reply: Message) -> Message:
        """Passes on notices, NegotiateProtocolVersion and errors until an authentication message comes."""
        while reply.authentication is None:
            self.client.write(reply.encode())
            if reply.type == b"E":
                raise Denied
            reply = await self.server.reply(self.link)
        return reply

    async def _answer(self, request: Message) -> None:
        if request.authentication == Authentication.SASL and self._binding_would_fail(request):
            await self._answer_despite_binding(request)
        elif request.authentication == Authentication.SASL_FINAL:
            self.client.write(request.encode())
        else:
            await self._pass_on(request)

    def _binding_would_fail(self, request: Message) -> bool:
        """Channel binding ties the proof to the certificate that the client sees, which must be the server's."""
        if not self.link.tls or SCRAM_PLUS not in _mechanisms(request):
            return False
        return not (self.client.tls and self._shares_certificate())

    def _shares_certificate(self) -> bool:
        return self.tls is not None and self.tls.certificate == self.link.tls.getpeercert(binary_form=True)

    async def _answer_despite_binding(self, request: Message) -> None:
        if self.tls and not (self.settings.log_in_for_clients or self._shares_certificate()):
            # A client without TLS is refused too: libpq would hide the error by coming back in plain text.
            log.warning(_CHANNEL_BINDING)
            raise Fatal(INVALID_AUTHORIZATION, _CHANNEL_BINDING)
        if self.client.tls:
            await self._log_in_for_client()
        else:  # libpq gives up when it is offered channel binding without TLS
            others = b"".join(name + b"\0" for name in _mechanisms(request) if name != SCRAM_PLUS)
            await self._pass_on(authentication(Authentication.SASL, others + b"\0"))

    async def _pass_on(self, request: Message) -> None:
        if answer := await self._ask(request):
            self.link.write(answer.encode())

    async def _ask(self, request: Message) -> Message | None:
        """The client's answer, or None if the server speaks first, as it does after the last GSSAPI token."""
        self.client.write(request.encode())
        async with deadline(self.settings.handshake_seconds, PROTOCOL_VIOLATION, "the client's password"):
            while not (self.client.readable or self.link.readable):
                await self.client.wait()
            return None if self.link.readable else await self.client.read_message(b"p")

    async def _log_in_for_client(self) -> None:
        answer = await self._ask(authentication(Authentication.CLEARTEXT_PASSWORD))
        password = answer.body.removesuffix(b"\0") if answer else b""
        scram = Scram(password, self.link.tls.getpeercert(binary_form=True))
        challenge = await self._exchange(scram.initial_response(), Authentication.SASL_CONTINUE)
        response = await asyncio.to_thread(scram.response, challenge)
        scram.verify(await self._exchange(response, Authentication.SASL_FINAL))

    async def _exchange(self, body: bytes, expected: Authentication) -> bytes:
        self.link.write(Message(b"p", body).encode())
        reply = await self._next_request(await self.server.reply(self.link))
        if reply.authentication != expected:
            raise failed_exchange()
        return reply.body[4:]


def is_loopback(host: str) -> bool:
    address = ipaddress.ip_address(host)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _mechanisms(request: Message) -> list[bytes]:
    return [name for name in request.body[4:].split(b"\0") if name]
