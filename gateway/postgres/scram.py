"""The client's half of SCRAM-SHA-256-PLUS (RFC 5802, 5929 and 7677), for a login on a client's behalf.

General SCRAM libraries refuse a password that SASLprep refuses. PostgreSQL uses its bytes as they are.
"""

from __future__ import annotations

import hashlib
import hmac
import secrets
import stringprep
import unicodedata
from base64 import b64decode, b64encode

from gateway.postgres.messages import INVALID_AUTHORIZATION, Fatal

SCRAM_PLUS = b"SCRAM-SHA-256-PLUS"
_HEADER = b"p=tls-server-end-point,,"
_PROHIBITED = (
    stringprep.in_table_a1,
    stringprep.in_table_c21_c22,
    stringprep.in_table_c3,
    stringprep.in_table_c4,
    stringprep.in_table_c5,
    stringprep.in_table_c6,
    stringprep.in_table_c7,
    stringprep.in_table_c8,
    stringprep.in_table_c9,
)


class Scram:
    def __init__(self, password: bytes, certificate: bytes) -> None:
        self._password = password
        self._certificate = certificate
        self._nonce = b64encode(secrets.token_bytes(18))
        self._first = b"n=,r=" + self._nonce  # the server takes the user from the startup packet
        self._server_signature = b""

    def initial_response(self) -> bytes:
        data = _HEADER + self._first
        return SCRAM_PLUS + b"\0" + len(data).to_bytes(4) + data

    def response(self, challenge: bytes) -> bytes:
        """Takes milliseconds, by design: call it off the event loop."""
        nonce, salted = self._salt(challenge)
        final = b"c=" + b64encode(_HEADER + _end_point(self._certificate)) + b",r=" + nonce
        transcript = b",".join((self._first, challenge, final))
        self._server_signature = b"v=" + b64encode(_hmac(_hmac(salted, b"Server Key"), transcript))
        key = _hmac(salted, b"Client Key")
        signature = _hmac(hashlib.sha256(key).digest(), transcript)
        return final + b",p=" + b64encode(bytes(a ^ b for a, b in zip(key, signature, strict=True)))

    def verify(self, outcome: bytes) -> None:
        if not hmac.compare_digest(outcome, self._server_signature):
            raise failed_exchange()

    def _salt(self, challenge: bytes) -> tuple[bytes, bytes]:
        try:
            nonce, salt, iterations = (attribute[2:] for attribute in challenge.split(b",")[:3])
            salted = hashlib.pbkdf2_hmac("sha256", _saslprep(self._password), b64decode(salt), int(iterations))
        except (ValueError, OverflowError):
            raise failed_exchange() from None
        if not nonce.startswith(self._nonce):
            raise failed_exchange()
        return nonce, salted


def failed_exchange() -> Fatal:
    return Fatal(INVALID_AUTHORIZATION, "the server did not prove in the SCRAM exchange that it knows the password")


def _hmac(key: bytes, message: bytes) -> bytes:
    return hmac.digest(key, message, "sha256")


def _end_point(certificate: bytes) -> bytes:
    """The certificate's hash, by the function that signed it unless that one is broken."""
    from cryptography import x509  # large, and needed in this mode only

    algorithm = x509.load_der_x509_certificate(certificate).signature_hash_algorithm
    name = algorithm.name if algorithm and algorithm.name not in ("md5", "sha1") else "sha256"
    return hashlib.new(name, certificate).digest()


def _saslprep(password: bytes) -> bytes:
    try:
        text = password.decode()
    except UnicodeDecodeError:
        return password
    spaced = (" " if stringprep.in_table_c12(character) else character for character in text)
    text = "".join(character for character in spaced if not stringprep.in_table_b1(character))
    # The server checks the text before it normalises it, where the RFC checks after.
    return unicodedata.normalize("NFKC", text).encode() if text and _permitted(text) else password


def _permitted(text: str) -> bool:
    if any(prohibits(character) for character in text for prohibits in _PROHIBITED):
        return False
    right_to_left = [stringprep.in_table_d1(character) for character in text]
    if not any(right_to_left):
        return True
    return right_to_left[0] and right_to_left[-1] and not any(map(stringprep.in_table_d2, text))
