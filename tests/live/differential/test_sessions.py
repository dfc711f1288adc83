"""Records of random sessions against what PostgreSQL says happened. For more of them: TEST_SEEDS=0-200."""

import os
from collections import defaultdict
from contextlib import ExitStack

import pytest

from tests.live.differential.clients import Client, tap
from tests.live.differential.sessions import LOGS, Author, Step
from tests.support.engines import fresh_database, unique_name
from tests.support.gateway import running_gateway
from tests.support.waiting import wait_for

SEEDS = range(*map(int, os.environ.get("TEST_SEEDS", "0-2").split("-")))
TURNS = 120


@pytest.fixture(scope="module")
def stack(tmp_path_factory, postgres15, postgres18):
    with ExitStack() as stack:
        config, upstreams = "", {}
        for name, server in {"pg15": postgres15, "pg18": postgres18}.items():
            database, tapped = upstreams[name] = tuple(
                map(stack.enter_context, (fresh_database(server), tap(server.port)))
            )
            url = database.url.replace(f":{server.port}/", f":{tapped.server_address[1]}/")
            config += f'[upstreams.{name}]\nurl = "{url}"\n'
        yield stack.enter_context(running_gateway(tmp_path_factory.mktemp("gateway"), config=config)), upstreams


@pytest.fixture(params=SEEDS)
def author(request, stack, upstream):
    gateway, upstreams = stack
    author = Author(f"{upstream} {request.param}", unique_name())
    with gateway.connect(upstream) as connection:
        connection.execute("; ".join(author.setup()))
        gateway.settle()
        yield author
        gateway.settle()
        connection.execute(f"DROP SCHEMA {', '.join([author.prefix, *author.schemas])} CASCADE")
    upstreams[upstream][0].run(f"DROP OWNED BY {author.role}; DROP ROLE {author.role}")


@pytest.mark.parametrize("upstream", ["pg15", "pg18"])
def test_records_say_what_the_database_says(stack, upstream, author):
    gateway, upstreams = stack
    database, tapped = upstreams[upstream]
    tapped.replies.clear()
    clients = play(gateway, upstream, author)
    alive = "SELECT 1 FROM pg_stat_activity WHERE pid = ANY(%s)"
    wait_for(lambda: not database.run(alive, [[client.pid for client in clients.values()]]), "the sessions to end")
    stored = {n: log for log in LOGS for (n,) in database.run(f"SELECT n FROM {author.prefix}.{log}")}
    names = names_of_markers(step for client in clients.values() for step in client.steps)
    for session, client in clients.items():
        steps = [step for step in client.steps if step.recorded]
        records = dict(zip(steps, settled_records(gateway, session), strict=True))
        for index, (step, record) in enumerate(records.items()):
            try:
                check_outcome(step, record, stored)
                if step.reads and step.rows and steps[index + 1].rows:
                    check_lineage(step, steps[index + 1], full(gateway, record), names)
            except Exception as error:
                error.add_note(
                    "\n".join(
                        f"{each.status} {each.code} {each.sql[:120] if not each.probe else 'probe'}"
                        for each in steps[: index + 1]
                    )
                )
                raise
        for step, reported in client.reports:
            assert reported == (step and records[step]["query_id"])
        assert any(client.received in replies for replies in tapped.replies)
    assert gateway.status()["gaps"] == 0


def play(gateway, upstream, author):
    """Three connections take turns, and now and then one is cut off in mid-turn. Returns them by session id."""
    random, clients = author.random, {}

    def connect():
        session, path = unique_name(), ",".join(random.sample(author.schemas, 3))
        options = f"-c lineage.session_id={session} -c lock_timeout=5ms -c search_path={path}"
        clients[session] = Client(gateway.connect(upstream, options=options), random)
        return clients[session]

    active = [connect() for _ in range(3)]
    for turn in range(TURNS):
        client = random.choice(active)
        sizes = random.choices([1, 1, 1, 2, 4], k=random.choice([1, 1, 3]))
        groups = [[step for _ in range(size) for step in author.steps()] for size in sizes]
        if client.failed and random.random() < 0.7:
            groups.insert(0, [Step(random.choice(["ROLLBACK", "COMMIT", "ROLLBACK TO p"]), quiet=True)])
        if turn < TURNS - 3:
            client.turn(groups)
        else:  # Nothing follows that could depend on what these did unseen.
            last = active.pop()
            last.turn(
                [
                    [step for step in group if not step.sql.startswith(("CREATE", "ALTER", "DROP"))] or [Step("COMMIT")]
                    for group in groups
                ],
                wait=False,
            )
            last.close()
    return clients


def full(gateway, item):
    return gateway.get(f"/api/v1/lineage/query/{item['query_id']}").json()


def settled_records(gateway, session):
    def settled():
        records = gateway.queries(session_id=session, kind="all")
        return all(record["transaction"] != "open" for record in records) and records

    return sorted(wait_for(settled, "the end of the session"), key=lambda record: int(record["query_id"][12:], 16))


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
        assert record["rows"] >= len(step.rows)
    if step.probe and step.rows:
        assert record["note"] == (step.rows[0][4] or None)


def origins(probe):
    return {row[0].split("'")[1]: tuple(row[1:4]) for row in probe.rows}


def names_of_markers(steps):
    names = defaultdict(set)
    for step in steps:
        for marker, origin in origins(step).items() if step.probe else ():
            names[marker].add(origin)
    return names


def check_lineage(read, probe, record, names):
    assert (record["gaps"], record["check"] == "mismatch") == ([], False)
    found = origins(probe)
    for marker, output in zip(read.rows[0], record["column_lineage"], strict=True):
        inputs = [(each["schema"], each["table"], each["column"]) for each in output["inputs"]]
        # A temporary copy outlives its source, and does not hear of another session's renames.
        if not any(view.startswith("pg_temp.") for view in record["views"]) or len(names[marker]) == 1 <= (
            marker in found
        ):
            assert inputs == [found.get(marker)]
