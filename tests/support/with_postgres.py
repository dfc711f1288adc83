"""Run a command beside a scratch PostgreSQL, whose URL becomes its last argument.

python -m tests.support.with_postgres psql
"""

import subprocess
import sys

from tests.support.engines import postgres_server

if __name__ == "__main__":
    with postgres_server(15) as server:
        sys.exit(subprocess.call([*sys.argv[1:], server.url()]))
