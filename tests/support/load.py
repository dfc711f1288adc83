"""Clients that keep writing through a gateway, and an audit of its records against the rows that the database holds.

Every write inserts one token that no other write uses, so a row, a record and what the client was told can be paired.
"""

import itertools
import random
import re
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psycopg

from tests.support.waiting import wait_for

_TOKEN = re.compile(r"INSERT INTO entries VALUES \((\d+),")


class Load:
    def __init__(self, gateway, database, **login):
        self.gateway = gateway
        self.database = database
        self.confirmed = set()  # the tokens whose commit a client saw
        self.errors = []  # that broke a connection, or kept one from opening
        self._login = login
        self._tokens = itertools.count(1)
        database.run("CREATE TABLE entries (token bigint PRIMARY KEY, amount integer CHECK (amount > 0))")

    @contextmanager
    def running(self, clients=3, pause=0.002):
        stop = threading.Event()
        with ThreadPoolExecutor(clients) as pool:
            work = [pool.submit(self._client, random.Random(seed), stop, pause) for seed in range(clients)]
            try:
                yield self.advance()
            finally:
                stop.set()
        for each in work:
            each.result()

    def advance(self, commits=20):
        """Wait until so many more writes have been committed."""
        goal = len(self.confirmed) + commits
        wait_for(lambda: len(self.confirmed) >= goal, "the clients to commit more")
        return self

    def audit(self, *, gaps=False):
        """Check every record of a write, and return how many had each outcome. `gaps` allows counted losses."""
        wait_for(self._all_settled, "every statement to get its outcome")
        records = defaultdict(list)
        for item in self.gateway.queries(kind="all"):
            if found := _TOKEN.match(item["query"]["sql"]):
                records[int(found[1])].append(item["transaction"])
        held = {token for (token,) in self.database.run("SELECT token FROM entries")}
        tokens = defaultdict(set)
        for token, outcomes in records.items():
            assert len(outcomes) == 1, f"write {token} has several records"
            tokens[outcomes[0]].add(token)
        assert self.confirmed <= held
        assert tokens["committed"] - held == set(), "called committed, and not in the database"
        assert tokens["rolled_back"] & held == set(), "called rolled back, and in the database"
        status = self.gateway.status()
        assert status["relayed"] == status["recorded"] + status["gaps"]
        assert len(held - records.keys()) <= status["gaps"], "in the database with no record, and not counted"
        if not gaps:
            assert status["gaps"] == 0
            assert self.confirmed - tokens["committed"] == set(), "a client saw its commit, and the record does not"
        return Counter({outcome: len(each) for outcome, each in tokens.items()}, unrecorded=len(held - records.keys()))

    def _all_settled(self):
        return all(item["transaction"] != "open" for item in self.gateway.queries(kind="all"))

    def _client(self, chance, stop, pause):
        while not stop.is_set():
            try:
                with self.gateway.connect(connect_timeout=30, **self._login) as connection:
                    while not stop.wait(pause):
                        self.confirmed.update(chance.choice(_WORK)(connection, lambda: next(self._tokens)))
            except psycopg.OperationalError as error:
                self.errors.append(error)
                stop.wait(0.05)


def _insert(token, amount=1):
    return f"INSERT INTO entries VALUES ({token}, {amount})"


def _alone(connection, new):
    connection.execute(_insert(token := new()))
    return [token]


def _slow(connection, new):
    """Most kills find one of these in flight."""
    connection.execute(_insert(token := new(), "(SELECT 1 FROM pg_sleep(0.01))"))
    return [token]


def _transaction(connection, new):
    with connection.transaction():
        connection.execute(_insert(first := new()))
        with connection.transaction(force_rollback=True):  # a savepoint
            connection.execute(_insert(new()))
        connection.execute("SELECT amount FROM entries WHERE token = %s", [first])
        connection.execute(_insert(second := new()))
    return [first, second]


def _rolled_back(connection, new):
    with connection.transaction(force_rollback=True):
        connection.execute(_insert(new()))
    return []


def _failing_message(connection, new):
    with suppress(psycopg.errors.CheckViolation):
        connection.execute(f"{_insert(new())}; {_insert(new(), -1)}; {_insert(new())}")
    return []


def _pipeline(connection, new):
    tokens = [new(), new()]
    with connection.pipeline():
        for token in tokens:
            connection.execute(_insert(token, "%s"), [1])
    return tokens


_WORK = (_alone, _slow, _transaction, _rolled_back, _failing_message, _pipeline)
