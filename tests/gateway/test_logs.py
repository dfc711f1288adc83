import json
import subprocess
import sys

PROGRAM = """
import asyncio, logging, sys, uvloop
from gateway.logs import start_logging
from gateway.settings import LogSettings

start_logging(LogSettings("debug", sys.argv[1]), "relay")
log = logging.getLogger("gateway.test")
log.info("two\\nlines \\x1b[2J", extra={"upstream": "shop"})
logging.getLogger("sqlglot").warning("cannot parse planted")
try:
    int("planted")
except ValueError:
    log.exception("failed")

async def fail_in_a_callback():
    asyncio.get_running_loop().call_soon(int, "planted")
    await asyncio.sleep(0)

asyncio.run(fail_in_a_callback())
uvloop.run(fail_in_a_callback())
"""


def logged(form):
    return subprocess.run([sys.executable, "-c", PROGRAM, form], capture_output=True, text=True, check=True).stderr


def test_json_lines_name_a_failure_and_its_place_but_never_quote_it():
    output = logged("json")
    first, *failures = map(json.loads, output.splitlines())
    assert first.items() >= {"level": "info", "process": "relay", "upstream": "shop"}.items()
    assert [line["error"] for line in failures] == ["ValueError"] * 3
    assert failures[0]["at"] == "<string>:11"
    assert "planted" not in output


def test_text_is_one_printable_line_for_each_event():
    lines = logged("text").splitlines()
    assert len(lines) == 4
    assert lines[0].endswith(r"info relay two lines \x1b[2J upstream=shop")
