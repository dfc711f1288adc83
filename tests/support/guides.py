"""Runs a guide of docs/guides as its reader would: block after block, in one shell.

    ```sh         runs, and must succeed
    ```console    each line after `$ ` runs, and must print the lines below it; with none below, it must succeed
    ```python     runs as a program of its own, and must succeed
    ```text       is what the block before it must have printed

Expected lines must come in order, but other lines may lie between them. `...` stands for any text, and so does a query
id or a duration. Blocks of other languages are only shown. A comment on the line before a block changes what happens:
`<!-- file: NAME -->` saves it as that file, and `<!-- not run: REASON -->` skips it.
"""

import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass

from gateway.demo.process import get_json
from tests.support.waiting import wait_for

_BLOCK = re.compile(r"^(?:<!-- (file|not run): ([^\n]+) -->\n)?```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
_VARIES = re.compile(r"\.\.\.|\bq-[0-9a-f]{12,}|\b[\d.]+ ms\b")
_END = "--- exit status"


@dataclass
class Step:
    command: str
    expected: str = ""
    may_fail: bool = False


def steps(page):
    found = []
    for remark, argument, language, body in _BLOCK.findall(page):
        if remark == "not run":
            continue
        if remark == "file":
            found.append(Step(f"printf %s {shlex.quote(body)} > {shlex.quote(argument)}"))
        elif language == "sh":
            found.append(Step(body))
        elif language == "python":
            found.append(Step(f"python -c {shlex.quote(body)}"))
        elif language == "text":
            found[-1].expected = body
        elif language == "console":
            for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", body, re.MULTILINE):
                found.append(Step(command, shown, may_fail=bool(shown.strip())))
    return found


def first_missing_line(expected, output):
    lines = (" ".join(line.split()) for line in output.splitlines())
    for wanted in expected.splitlines():
        pattern = ".*".join(map(re.escape, _VARIES.split(" ".join(wanted.split()))))
        if wanted.strip(". ") and not any(re.fullmatch(pattern, line) for line in lines):
            return wanted
    return None


class Reader:
    """Somebody at a terminal in `directory`. `addresses` turns those that the guides show into the real ones."""

    def __init__(self, directory, addresses, programs):
        self._addresses = addresses
        path = os.pathsep.join([os.path.dirname(sys.executable), str(programs), os.environ["PATH"]])
        listeners = {
            "LINEAGE_POSTGRES_LISTEN": addresses["127.0.0.1:6543"],
            "LINEAGE_API_LISTEN": addresses["127.0.0.1:8000"],
        }
        environment = {**os.environ, **listeners, "PATH": path, "COLUMNS": "200", "PSQLRC": os.devnull}
        self._terminal = {"cwd": directory, "env": environment, "text": True}
        self._servers = ExitStack()

    def follow(self, page):
        for shown, real in self._addresses.items():
            page = page.replace(shown, real)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(["bash"], **pipes, **self._terminal) as shell:
            for step in steps(page):
                if step.command.startswith("lineage-gateway serve"):
                    self._serve(step.command)
                    continue
                status, output = _run(shell, step.command)
                assert status == 0 or step.may_fail, f"{step.command}\nfailed:\n{output}"
                missing = first_missing_line(step.expected, output)
                assert missing is None, f"{step.command}\ndid not print\n{missing}\nbut:\n{output}"

    def close(self):
        self._servers.close()

    def _serve(self, command):
        """The gateway keeps running, for all later guides."""
        gateway = self._servers.enter_context(subprocess.Popen(["bash", "-c", f"exec {command}"], **self._terminal))
        self._servers.callback(gateway.terminate)
        readyz = f"http://{self._addresses['127.0.0.1:8000']}/readyz"
        wait_for(lambda: gateway.poll() is not None or get_json(readyz), "the guide's gateway")
        assert gateway.poll() is None, f"{command} exited"


def _run(shell, command):
    """The trap notes a failure of any command of a block, without ending the shell as `set -e` would."""
    script = f"failed=0; trap 'failed=$?' ERR\n{{\n{command}\n}} </dev/null\nprintf '\\n%s %s\\n' '{_END}' $failed\n"
    shell.stdin.write(script)
    shell.stdin.flush()
    output = ""
    for line in shell.stdout:
        if line.startswith(_END):
            return int(line.split()[-1]), output
        output += line
    raise AssertionError(f"{command}\nended the shell:\n{output}")
