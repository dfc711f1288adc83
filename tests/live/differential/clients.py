"""A client that sends steps in any form that the protocol allows, and a tap that sees what the server really sent."""

import os
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

from tests.support.pgwire import FLUSH, SYNC, Wire, error_fields, extended, message, query

_ID = b"lineage.query_id\0"


class Client:
    def __init__(self, connection, random):
        self.pid = connection.info.backend_pid
        self.steps = []
        self.reports = []  # at each ReadyForQuery: the last step that was worth an id, and the id in force
        self.received = bytearray()  # without the gateway's own messages
        self.failed = False
        self._connection = connection
        self._wire = Wire(socket.socket(fileno=os.dup(connection.fileno())))
        self._random = random
        self._cursors = {}
        self._id = self._latest = None

    def turn(self, groups, *, wait=True):
        """Send groups of steps at once, each as a simple query or as messages up to a Sync."""
        data = [self._encode(group) for group in groups]
        self.steps += [step for group in groups for step in group]
        flushes = wait and data[-1].endswith(SYNC) and self._random.random() < 0.3
        self._wire.send(b"".join(data).removesuffix(SYNC) + FLUSH if flushes else b"".join(data))
        for group in groups if wait else ():
            self._read_outcomes(group)
            if flushes and group is groups[-1]:
                self._wire.send(SYNC)
            self.failed = self._read_until("Z")[-1][1] == b"E"
            self.reports.append((self._latest, self._id))

    def close(self):
        self._wire.sock.shutdown(socket.SHUT_WR)
        self._wire.sock.close()
        self._connection.close()

    def _encode(self, group):
        if any(step.messages for step in group) or self._random.random() < 0.4:
            return b"".join((step.messages or extended(step.sql)) + step.data for step in group) + SYNC
        return query("; ".join(step.sql for step in group)) + b"".join(step.data for step in group)

    def _read_outcomes(self, group):
        for index, step in enumerate(group):
            *before, (kind, body) = self._read_until("CsE")
            step.rows += [_values(row) for each, row in before if each == "D"]
            self._latest = self._latest if step.quiet else step
            if kind == "E":
                step.status, step.code = "error", error_fields(body)["C"]
                for skipped in group[index + 1 :]:
                    skipped.status = "skipped"
                return
            step.status, step.tag = "ok", body[:-1].decode()
            if step.opens:
                self._cursors[step.opens] = step
            if step.resumes:
                self._cursors[step.resumes].rows += step.rows

    def _read_until(self, kinds):
        messages = []
        while not messages or messages[-1][0] not in kinds:
            messages.append(each := self._wire.read_message())
            if each[0] == "S" and each[1].startswith(_ID):
                self._id = each[1][len(_ID) : -1].decode()
            else:
                self.received += message(*each)
        return messages


def _values(row):
    values, offset = [], 2
    while offset < len(row):
        size = max(int.from_bytes(row[offset : offset + 4], signed=True), 0)
        values.append(row[offset + 4 : offset + 4 + size].decode())
        offset += 4 + size
    return values


class _Tap(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def finish_request(self, client, _):
        with socket.create_connection(("127.0.0.1", self.upstream_port)) as server:
            self.replies.append(replies := bytearray())
            threading.Thread(target=_pump, args=(client, server, bytearray()), daemon=True).start()
            _pump(server, client, replies)


def _pump(source, sink, copy):
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            copy += data
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


@contextmanager
def tap(upstream_port):
    """Passes connections on. Its `replies` has what the server sent on each."""
    with _Tap(("127.0.0.1", 0), None) as server:
        server.upstream_port, server.replies = upstream_port, []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()
