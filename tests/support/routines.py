"""Analyse a statement after some CREATE FUNCTIONs, with no server."""

from lineage.analysis import analyze_script
from tests.support.cases import summary

TABLES = """
CREATE TABLE a (id int, x text, n numeric);
CREATE TABLE b (id int, y text, m numeric);
CREATE TABLE one (v text);
CREATE TABLE two (v text);
"""


def last(script):
    return analyze_script(TABLES + script, database="db")[-1]


def plpgsql(body, head="f() RETURNS text"):
    return f"CREATE FUNCTION {head} LANGUAGE plpgsql AS $body$ {body} $body$;"


def called(body, head="f() RETURNS text", call="SELECT f()"):
    return last(plpgsql(body, head) + call)


def lines(analysis):
    """Its summary, and then each written column with its inputs."""
    record = analysis.to_dict()
    written = [
        " ".join(
            [f"{write['table']}.{output['output']} <-", *(f"{e['table']}.{e['column']}" for e in output["inputs"])]
        )
        for write in record["writes"]
        for output in write["column_lineage"]
    ]
    return summary(record) + written
