"""A poll that goes past the ASGI application is treated like any other."""

import socket
import threading
from contextlib import contextmanager
from http.client import HTTPResponse

import pytest

from tests.support.trino_relay import before, outcome, page, page_path
from tests.support.waiting import wait_for


def poll(token, *lines):
    return "\r\n".join([f"GET {page_path(token)} HTTP/1.1", "Host: gateway", *lines, "", ""]).encode()


@contextmanager
def polling(relay, *lines):
    """A socket whose next poll is like its last, and so takes the shortcut."""
    with socket.create_connection(("127.0.0.1", relay.port), timeout=30) as client:
        for request in (b"POST /v1/statement HTTP/1.1\r\nHost: gateway\r\n\r\n", poll(0, *lines)):
            client.sendall(request)
            read_answer(client)
        yield client


def read_answer(client):
    answer = HTTPResponse(client)
    answer.begin()
    return answer.status, answer.read()


def serving(pages):
    def answer(request):
        token = -1 if request.command == "POST" else int(request.path.rpartition("/")[2])
        action = pages.get(token, page(token + 1))
        action(request) if callable(action) else request.reply(action)

    return answer


@pytest.mark.parametrize("rows", [1, 500_000], ids=["one read", "many reads"])
def test_a_repeated_poll_is_cleaned_sent_once_and_counted(journal, events, rows):
    last = page(data=[[1]] * rows)
    with before(serving({1: last}), journal) as (relay, engine), polling(relay, "Forwarded: host=x") as client:
        client.sendall(poll(1, "Forwarded: host=x"))
        assert read_answer(client) == (200, last)
    assert [request.headers["forwarded"] for request in engine.requests] == [None] * 3
    assert outcome(events()[0]) == ("ok", rows)


@pytest.mark.parametrize(
    ("trouble", "status"),
    [(lambda request: request.reply(status=404), 404), (lambda request: request.connection.shutdown(2), 502)],
)
def test_a_repeated_poll_that_fails_is_answered(journal, trouble, status):
    with before(serving({1: trouble}), journal) as (relay, engine), polling(relay) as client:
        client.sendall(poll(1))
        assert read_answer(client)[0] == status
    assert len(engine.requests) == 3


@pytest.mark.parametrize("meanwhile", ["pipelines", "leaves"])
def test_a_poll_under_way_still_counts_when_its_client_does_not_wait(journal, events, meanwhile):
    go_on = threading.Event()
    pages = {1: lambda request: go_on.wait(30) and request.reply(page(data=[[1]]))}
    with before(serving(pages), journal) as (relay, engine), polling(relay) as client:
        client.sendall(poll(1))
        wait_for(lambda: len(engine.requests) == 3)
        client.sendall(poll(7, "Connection: close")) if meanwhile == "pipelines" else client.shutdown(socket.SHUT_RDWR)
        go_on.set()
        received = client.makefile("rb").read()
        assert wait_for(lambda: outcome(events()[0])) == ("ok", 1)
    assert meanwhile == "leaves" or 0 < received.index(page(data=[[1]])) < received.index(page(8))
