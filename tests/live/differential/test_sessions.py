"""Records of random sessions against what PostgreSQL says happened. For more of them: TEST_SEEDS=0-200."""

import os
from collections import defaultdict
from contextlib import ExitStack

import pytest

from lineage.model.execution import parse_query_id
from tests.live.differential.clients import Client, tap
from tests.live.differential.sessions import LOGS, Author, Step
from tests.support.engines import fresh_database, unique_name
from tests.support.gateway import running_gateway
from tests.support.waiting import wait_for

pytestmark = pytest.mark.drill

SEEDS = range(*map(int, os.environ.get("TEST_SEEDS", "1-3").split("-")))
TURNS = 120
CONNECTIONS = 3
KILL_EVERY = 5  # seeds: the recorder is killed halfway, and its successor starts far behind


@pytest.fixture(scope="module")
def stack(tmp_path_factory, postgres15, postgres18):
    with ExitStack() as stack:
        config, upstreams = "", {}
        for name, server in {"pg15": postgres15, "pg18": postgres18}.items():
            database, tapped = stack.enter_context(fresh_database(server)), stack.enter_context(tap(server.port))
            upstreams[name] = database, tapped
            url = database.url.replace(f":{server.port}/", f":{tapped.server_address[1]}/")
            config += f'[upstreams.{name}]\nurl = "{url}"\n'
        yield stack.enter_context(running_gateway(tmp_path_factory.mktemp("gateway"), config=config)), upstreams


@pytest.fixture
def author(stack, upstream, seed):
    gateway, upstreams = stack
    author = Author(f"{upstream} {seed}", unique_name())
    with gateway.connect(upstream) as connection:
        connection.execute("; ".join(author.setup()))
        gateway.settle()
        yield author
        connection.execute(f"DROP SCHEMA {', '.join([author.prefix, *author.schemas])} CASCADE")
    upstreams[upstream][0].run(f"DROP OWNED BY {author.role}; DROP ROLE {author.role}")


@pytest.mark.parametrize("upstream", ["pg15", "pg18"])
@pytest.mark.parametrize("seed", SEEDS)
def test_records_say_what_the_database_says(stack, upstream, seed, author):
    gateway, upstreams = stack
    database, tapped = upstreams[upstream]
    tapped.replies.clear()
    clients = {session: connect(gateway, upstream, author, session) for session in author.sessions(CONNECTIONS)}
    for turn in range(TURNS):
        take_turn(author.random.choice(list(clients.values())), author)
        if turn == TURNS // 2 and seed % KILL_EVERY == 0:
            gateway.child("recorder").kill()
    for client in clients.values():
        client.turn(author.groups(), wait=False)
        client.close()
        wait_for(
            lambda pid=client.pid: not database.run(f"SELECT 1 FROM pg_stat_activity WHERE pid = {pid}"), "its end"
        )

    stored = {n: log for log in LOGS for (n,) in database.run(f"SELECT n FROM {author.prefix}.{log}")}
    names = names_of_markers(clients.values())
    for session, client in clients.items():
        check_session(gateway, session, client, stored, names)
        assert any(client.received in replies for replies in tapped.replies)
    assert stored
    assert gateway.status()["gaps"] == 0


def connect(gateway, upstream, author, session):
    path = ",".join(author.random.sample(author.schemas, len(author.schemas)))
    options = f"-c lineage.session_id={session} -c lock_timeout=5ms -c search_path={path}"
    return Client(gateway.connect(upstream, options=options), author.random)


def take_turn(client, author):
    groups = author.groups()
    if client.failed and author.random.random() < 0.8:
        groups.insert(0, [Step(author.random.choice(["ROLLBACK", "COMMIT", "ROLLBACK TO p"]), quiet=True)])
    client.turn(groups)


def check_session(gateway, session, client, stored, names):
    steps = [step for step in client.steps if step.sql]
    records = dict(zip(steps, settled_records(gateway, session), strict=True))
    for index, (step, record) in enumerate(records.items()):
        try:
            check_outcome(step, record, stored)
            if step.reads and step.rows and (probe := steps[index + 1]).status == "ok":
                whole = gateway.get(f"/api/v1/lineage/query/{record['query_id']}").json()
                check_lineage(step, probe, whole, names)
        except AssertionError as error:
            error.add_note("\n".join(map(str, steps[: index + 1])))
            raise
    for step, reported in client.reports:
        assert reported == (step and records[step]["query_id"])


def settled_records(gateway, session):
    def settled():
        records = gateway.queries(session_id=session, kind="all")
        return all(record["transaction"] != "open" for record in records) and records

    return sorted(wait_for(settled, "the end of the session"), key=lambda record: parse_query_id(record["query_id"]))


def check_outcome(step, record, stored):
    if step.number and record["transaction"] != "unknown" and record["kind"] == "write":
        assert (record["transaction"] == "committed") == (step.number in stored)
    if step.status == "unknown":  # The client did not wait, so the gateway may know more.
        return
    assert record["status"] == step.status
    if step.number in stored:
        assert record["target"]["table"].endswith(f".{stored[step.number]}")
    # A deferred constraint that fails at a Sync is put down to the statement before it.
    assert record["error_code"] == step.code or (step.status == "ok" and record["error_code"] == "23505")
    if step.status == "ok" and not (step.quiet or step.opens):
        count = step.tag.rpartition(" ")[2]
        assert record["rows"] == (int(count) if count.isdigit() else None)
    if step.status == "ok" and step.opens:
        assert record["rows"] >= len(step.rows)  # The last turn may have fetched more.
    if step.probe and step.rows:
        assert record["note"] == (step.rows[0][4] or None)


def origins(probe):
    return {row[0].split("'")[1]: tuple(row[1:4]) for row in probe.rows}


def names_of_markers(clients):
    names = defaultdict(set)
    for probe in [step for client in clients for step in client.steps if step.probe]:
        for marker, origin in origins(probe).items():
            names[marker].add(origin)
    return names


def check_lineage(read, probe, record, names):
    assert record["gaps"] == []
    found, copied = origins(probe), any(view.startswith("pg_temp.") for view in record["views"])
    for marker, output in zip(read.rows[0], record["column_lineage"], strict=True):
        inputs = [(each["schema"], each["table"], each["column"]) for each in output["inputs"]]
        # A temporary copy outlives its source, and does not hear of another session's renames.
        if not copied or (marker in found and len(names[marker]) == 1):
            assert inputs == [found.get(marker)]
    assert record["check"] != "mismatch", (record["column_lineage"], record["views"])
