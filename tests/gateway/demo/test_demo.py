"""The demo, and the promise that its servers never outlive it."""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import httpx
import psutil
import pytest

from gateway.demo import stack
from gateway.demo.postgres import postgres_binaries, start_postgres
from gateway.demo.process import free_port
from gateway.errors import GatewayError
from lineage import Client
from tests.support.gateway import COMMAND, has_ended
from tests.support.trino_relay import stand_in
from tests.support.waiting import wait_for


@contextmanager
def serving(command, last_words):
    """Yields the process and what it has printed. Afterwards it, its descendants and their directories must be gone."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            output = ""
            while last_words not in output:
                line = process.stdout.readline()
                assert line, output
                output += line
            family = psutil.Process(process.pid).children(recursive=True)
            directories = set(re.findall(r'"directory": "(.*?)"', str([each.cmdline() for each in family[:2]])))
            yield process, output
        finally:
            process.kill()
    assert directories
    wait_for(lambda: all(map(has_ended, family)) and not any(map(os.path.exists, directories)), "the clean-up")


def test_a_port_that_another_takes_first_is_given_up_unless_the_user_chose_it(database, monkeypatch):
    with stand_in(lambda request: request.reply(b'{"status": "ready"}')) as rival, ExitStack() as servers:
        taken, flags = [rival.server_port], {"postgres": database.url}
        with pytest.raises(GatewayError, match="address already in use"):
            stack._start_on_free_ports(servers, "", flags, {"api": rival.server_port, "postgres": 0})
        monkeypatch.setattr(stack, "free_port", lambda usual: taken.pop() if usual and taken else free_port())
        started = stack._start_on_free_ports(servers, "", flags, {"postgres": 0})
        with Client(started.api_url, started.token) as client:
            assert (taken, list(client.iter_queries())) == ([], [])


def test_the_demo_fills_every_view_and_ctrl_c_leaves_nothing():
    with serving([*COMMAND, "demo"], "Ctrl-C") as (demo, output):
        assert "sum_revenue ← public.sales.revenue" in output
        assert re.search(r"(?s)1\. An agent.*Citation.*2\. Each.*3\. Who.*4\. Would.*GROUP BY region", output)
        assert "customers.email > postgres.shop.marts.newsletter.address" in output
        url, token = re.search(r"(http://\S+)/#token=(\S+)", output).groups()
        with Client(url, token) as client:
            queries = list(client.iter_queries())
        assert [item["status"] for item in queries].count("error") == 1
        assert [item["coverage"] for item in queries if item["status"] == "ok"].count("complete") == len(queries) - 2
        assert [item["coverage"] for item in queries if item["status"] == "ok"].count("partial") == 1
        graph = httpx.get(f"{url}/api/v1/lineage", headers={"Authorization": f"Bearer {token}"}).json()
        types = "dataset column derivation routine question agent dashboard model feature_view source entity"
        assert {node["type"] for node in graph["nodes"]} == set(types.split())

        psql = shlex.split(re.search(r"psql (postgresql://.*)", output)[1])
        answer = subprocess.check_output([postgres_binaries() / "psql", *psql, "-XAtc", "SELECT count(*) FROM sales"])
        assert answer == b"5000\n"
        _, _, header, address = shlex.split(re.search(r"curl .*", output)[0])
        assert httpx.get(address, headers=[header.split(": ")]).json()["user_question"] == "What is revenue by region?"

        os.killpg(demo.pid, signal.SIGINT)
        assert demo.wait(60) == 0


def test_an_engine_does_not_outlive_a_killed_parent(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # which only its owner can enter
    program = (
        "import signal, gateway.demo.postgres as p\nwith p.start_postgres(): print('up', flush=True); signal.pause()"
    )
    with serving([sys.executable, "-c", program], "up") as (parent, _):
        parent.kill()


def test_an_engine_that_does_not_start_says_why():
    with pytest.raises(GatewayError, match=r"did not start.*no_such_setting"):
        start_postgres(settings={"no_such_setting": "1"}).__enter__()
