"""The tests' Trino with two more catalogs, `iceberg` and `hive`, whose tables and metastores are on the local disk.

`python -m tests.support.lake` keeps one running for many runs, and prints the variables that lead to it.
"""

import signal
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory

from tests.support import engines

# On a busy machine, Trino takes longer to describe a table than a gateway usually waits.
PATIENT = "[analysis]\ncatalog_wait_seconds = 120\n"


@contextmanager
def lake_variables():
    with TemporaryDirectory(prefix="lineage-lake-") as directory:
        iceberg = {
            "connector.name": "iceberg",
            "iceberg.catalog.type": "TESTING_FILE_METASTORE",
            "hive.metastore.catalog.dir": f"file://{directory}/iceberg",
            "iceberg.expire_snapshots.min-retention": "0s",
            "iceberg.remove_orphan_files.min-retention": "0s",
            "iceberg.register-table-procedure.enabled": "true",
        }
        hive = {
            "connector.name": "hive",
            "hive.metastore": "file",
            "hive.metastore.catalog.dir": f"file://{directory}/hive",
            "hive.security": "allow-all",
            "hive.non-managed-table-writes-enabled": "true",
        }
        with engines.trino_variables({"iceberg": iceberg, "hive": hive}) as variables:
            yield variables


if __name__ == "__main__":
    with suppress(KeyboardInterrupt), lake_variables() as found:
        for name, value in found.items():
            print(f"export {name}={value}", flush=True)
        signal.pause()
