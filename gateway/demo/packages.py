"""Fetches engines from conda-forge, once for each user."""

from __future__ import annotations

import asyncio
import fcntl
import os
import sys
from pathlib import Path

from gateway.errors import GatewayError, one_line


def cache_directory() -> Path:
    if os.geteuid() == 0:
        # Root runs PostgreSQL as another user, who cannot reach into root's home.
        return Path("/var/cache/lineage-gateway")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lineage-gateway"


def fetch(package: str, version: int) -> Path:
    """The prefix in which the package is installed. The first call downloads it, and other processes wait."""
    prefix = cache_directory() / f"{package}-{version}"
    complete = prefix / ".complete"
    if complete.exists():
        return prefix
    umask = os.umask(0o022)
    try:
        prefix.mkdir(parents=True, exist_ok=True)
        with (prefix / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                print(f"Fetching {package} {version} from conda-forge into {prefix}", file=sys.stderr)
                asyncio.run(_install(f"{package}={version}", prefix))
                complete.touch()
    except Exception as error:  # Rattler's errors share no base class.
        raise GatewayError(f"cannot fetch {package} {version} from conda-forge: {one_line(error)}") from error
    finally:
        os.umask(umask)
    return prefix


async def _install(spec: str, prefix: Path) -> None:
    import rattler

    downloads = prefix.parent / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        [spec],
        gateway=rattler.Gateway(cache_dir=downloads / "index", show_progress=True),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, target_prefix=prefix, cache_dir=downloads / "packages", show_progress=True)
