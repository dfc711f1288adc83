"""Two gateways on one PostgreSQL store, under load, while one is killed and the store is restarted."""

import json
import os
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from threading import Event

import psutil
import psycopg
import pytest

from gateway.demo.postgres import start_postgres
from gateway.demo.process import running
from tests.support.engines import Database
from tests.support.gateway import has_ended, running_gateway
from tests.support.kafka import MockKafka
from tests.support.waiting import wait_for

pytestmark = pytest.mark.drill

TOPIC = "query-lineage-events"
WRITES = (
    "INSERT INTO raw VALUES ({})",
    "INSERT INTO derived SELECT {} FROM raw LIMIT 1",
    "INSERT INTO mart SELECT {} FROM derived LIMIT 1",
)


class Traffic:
    """Two clients for each gateway. Every statement writes a number of its own."""

    def __init__(self, gateways):
        self.answered = {gateway: {} for gateway in gateways}  # SQL to query id
        self._numbers = count(1)

    @contextmanager
    def running(self):
        stop = Event()
        with ThreadPoolExecutor(4) as pool:
            clients = [pool.submit(self._client, gateway, stop) for gateway in [*self.answered] * 2]
            try:
                yield
            finally:
                stop.set()
        for client in clients:
            client.result()

    def advance(self, *gateways):
        goals = {gateway: len(self.answered[gateway]) + 100 for gateway in gateways}
        wait_for(lambda: all(len(self.answered[gateway]) >= goal for gateway, goal in goals.items()), "more traffic")

    def _client(self, gateway, stop):
        while not stop.wait(0.05):
            with suppress(psycopg.OperationalError), gateway.connect() as connection:
                while not stop.wait(0.02):
                    number = next(self._numbers)
                    connection.execute(sql := WRITES[number % 3].format(number))
                    self.answered[gateway][sql] = connection.info.parameter_status("lineage.query_id")


def answers(database):
    with suppress(psycopg.OperationalError):
        return bool(database.run("SELECT 1"))


@contextmanager
def stopped(store, stack):
    """An immediate shutdown, which is a crash to the server's clients. It runs again until `stack` closes."""
    data = Path(store.run("SHOW data_directory")[0][0])
    postmaster = psutil.Process(int((data / "postmaster.pid").read_text().split()[0]))
    command, owner = postmaster.cmdline(), data.stat()
    account = {"user": owner.st_uid, "group": owner.st_gid} if os.geteuid() == 0 else {}
    postmaster.send_signal(signal.SIGQUIT)
    wait_for(lambda: has_ended(postmaster), "the store to stop")
    yield
    options = {"ready": lambda: answers(store), "stop_signal": signal.SIGQUIT, "account": account}
    stack.enter_context(running("PostgreSQL", command, data.parent, **options))


def events_in(kafka):
    return [json.loads(message.value()) for message in kafka.messages(TOPIC)]


def test_every_statement_has_one_record_and_is_exported(tmp_path, database):
    database.run("CREATE TABLE raw AS SELECT 0 AS n; CREATE TABLE derived AS TABLE raw; CREATE TABLE mart AS TABLE raw")
    with ExitStack() as servers, ExitStack() as stack:
        kafka = servers.enter_context(MockKafka())
        store = Database(servers.enter_context(start_postgres(15)), "postgres")
        options = {"store": store.url, "env": {"LINEAGE_KAFKA_BROKERS": kafka.address}}
        one, two = (stack.enter_context(running_gateway(tmp_path / name, database.url, **options)) for name in "ab")
        traffic = Traffic([one, two])
        with traffic.running():
            traffic.advance(one, two)
            with stopped(store, servers):
                traffic.advance(one, two)
            # The second gateway dies with records that it has not exported, and the first must send them.
            wait_for(lambda: two.get("/api/v1/status").is_success, "the store")
            kafka.down()
            traffic.advance(one, two)
            stranded = [*traffic.answered[two].values()][-1]
            wait_for(lambda: one.get(f"/api/v1/lineage/query/{stranded}").status_code == 200, "the other's record")
            two.kill()
            kafka.up()
            traffic.advance(one)
        wait_for(lambda: stranded in {event["query_id"] for event in events_in(kafka)}, "the takeover")
        two.start()  # It records what its journal still holds.

        statuses = [gateway.settle() for gateway in (one, two)]
        for gateway in (one, two):
            gateway.wait_for_exports()
        records = one.queries(kind="all")
        assert records == two.queries(kind="all")
        assert len(records) == sum(status["relayed"] for status in statuses)
        assert [status["gaps"] for status in statuses] == [0, 0]
        by_sql = {record["query"]["sql"]: record for record in records}
        assert len(by_sql) == len(records), "a statement has several records"
        assert all(sql.startswith("INSERT INTO") for sql in by_sql), "a statement that no client sent"
        for sql, query_id in (traffic.answered[one] | traffic.answered[two]).items():
            assert (by_sql[sql]["query_id"], by_sql[sql]["transaction"]) == (query_id, "committed")
        for (number,) in database.run("SELECT * FROM (TABLE raw UNION TABLE derived UNION TABLE mart) t WHERE n > 0"):
            assert by_sql[WRITES[number % 3].format(number)]["transaction"] in ("committed", "unknown")

        events = events_in(kafka)
        pairs = {(event["query_id"], event["event_id"]) for event in events}
        assert Counter(query_id for query_id, _ in pairs) == Counter(record["query_id"] for record in records)
        assert sum(each.status()["exports"]["kafka"]["sent"] for each in (one, two)) == len(records)
        assert one.cli("verify").returncode == 0
