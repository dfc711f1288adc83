"""The traffic of agents, as scripts for pgbench, which costs the machine far less than a client in Python would.

pgbench can vary only numbers, and texts that differ only in their digits are the gateway's easiest case. So the
words vary here, over more statements than any cache holds, and pgbench adds a number to make each question new.
"""

import random
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from lineage_client import context, label
from lineage_client.contexts import current_comment

SCRIPTS = 128  # the most that pgbench takes
STATEMENTS_IN_SCRIPT = 100
NEW_SHAPES = 0.01  # of an agent's statements

_NUMBER = "NUMBER"  # stands for pgbench's `:number`, which the labels' encoding would spoil
_DRAW = r"\set number random(1, 1000000000000)"
_MEASURES = ("balance", "revenue", "margin", "turnover", "deposits", "withdrawals", "fees", "interest", "arrears")
_GROUPS = ("branch", "teller", "region", "segment", "product", "channel", "quarter", "currency")
_PLACES = ("Lisbon", "Oslo", "Nairobi", "Quito", "Hanoi", "Perth", "Leeds", "Porto", "Osaka", "Denver", "Tunis")
_QUESTIONS = (
    "What was the total {measure} by {group} in {place} for account {number}?",
    "Which {group} in {place} had the highest {measure} last month, leaving out order {number}?",
    "Compare {measure} in {place} with last year's, by {group}. The ticket is {number}.",
    "Why did {measure} fall in {place}? Break case {number} down by {group}, please.",
)
_JOIN = (
    "SELECT a.aid, a.abalance, b.bbalance FROM pgbench_accounts a JOIN pgbench_branches b ON b.bid = a.bid"
    " WHERE a.aid = {account}"
)
_NEW_SHAPE = (
    "SELECT b.bid, sum(t.tbalance) AS total_{number} FROM pgbench_tellers t"
    " JOIN pgbench_branches b ON b.bid = t.bid WHERE t.filler IS DISTINCT FROM '{word}' GROUP BY b.bid ORDER BY 2"
)
_AGENT_QUERIES = (
    _JOIN + " AND a.filler <> '{word}'",
    "SELECT abalance FROM pgbench_accounts WHERE aid = {account} AND filler NOT LIKE '%{word}%'",
    "SELECT count(*), avg(abalance) FROM pgbench_accounts WHERE aid BETWEEN {account} AND {account} + 20",
    "SELECT bid, bbalance, '{place}' AS place FROM pgbench_branches WHERE filler IS DISTINCT FROM '{word}' LIMIT 5",
    "SELECT t.tid, t.tbalance - b.bbalance AS lead FROM pgbench_tellers t JOIN pgbench_branches b USING (bid)"
    " WHERE t.tid = {teller} AND coalesce(b.filler, '{place}') <> '{word}'",
    "WITH own AS (SELECT bid, abalance FROM pgbench_accounts WHERE aid = {account})"
    " SELECT CASE WHEN abalance < 0 THEN '{word}' ELSE '{place}' END AS state, bid FROM own",
)

Traffic = Callable[[random.Random], Iterator[list[str]]]  # gives the statements of one answer after another


def new_questions(chance: random.Random) -> Iterator[list[str]]:
    """One join, with a new question each time, in the comment that `label` writes."""
    while True:
        yield [label(_JOIN.format_map(_values(chance)), user_question=_question(chance))]


def agents(chance: random.Random) -> Iterator[list[str]]:
    """A new question every one to five statements, in the comment that an instrumented driver writes."""
    while True:
        user = f"user-{chance.randrange(200)}"
        with context(
            user_question=_question(chance),
            answer_id=f"a-{chance.randbytes(6).hex()}{_NUMBER}",
            user_id=user,
            session_id=f"{user}-chat-{chance.randrange(5)}",
            agent=chance.choice(("analyst", "planner,analyst", "planner,checker")),
        ):
            comment = current_comment()
        yield [comment + _agent_query(chance) for _ in range(chance.randint(1, 5))]


def write_scripts(traffic: Traffic, directory: Path) -> list[Path]:
    """Every script has `STATEMENTS_IN_SCRIPT` statements."""
    answers, paths = traffic(random.Random(0)), []
    for index in range(SCRIPTS):
        lines = (
            f"{_DRAW}\n" * (place == 0) + sql.replace(_NUMBER, ":number") + ";\n"
            for answer in answers
            for place, sql in enumerate(answer)
        )
        paths.append(directory / f"{traffic.__name__}-{index}.sql")
        paths[-1].write_text("".join(islice(lines, STATEMENTS_IN_SCRIPT)))
    return paths


def _question(chance: random.Random) -> str:
    return chance.choice(_QUESTIONS).format_map(_values(chance))


def _agent_query(chance: random.Random) -> str:
    query = _NEW_SHAPE if chance.random() < NEW_SHAPES else chance.choice(_AGENT_QUERIES)
    return query.format_map(_values(chance))


def _values(chance: random.Random) -> dict[str, object]:
    return {
        "measure": chance.choice(_MEASURES),
        "group": chance.choice(_GROUPS),
        "place": chance.choice(_PLACES),
        "word": "".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=chance.randint(4, 12))),
        "account": chance.randint(1, 1_000_000),
        "teller": chance.randint(1, 100),
        "number": _NUMBER,
    }
