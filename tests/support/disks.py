"""A disk that a test can fill."""

import errno
import resource
import subprocess
import warnings
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


class SmallDisk:
    """A tmpfs in a mount namespace of its own, so that it goes away with the test however that ends."""

    def __init__(self, path):
        self.path = path

    @contextmanager
    def full(self, _gateway):
        ballast = self.path / "ballast"
        with ballast.open("wb", buffering=0) as file:

            def top_up():
                try:
                    while True:
                        file.write(bytes(1 << 16))
                except OSError as error:
                    assert error.errno == errno.ENOSPC

            top_up()
            yield top_up
        ballast.unlink()


class FileSizeLimit(SmallDisk):
    """Stands in where the system grants no namespace: the gateway's processes may write only a file's first page."""

    @contextmanager
    def full(self, gateway):
        writers = [gateway.child("relay"), gateway.child("recorder")]
        for process in writers:
            process.rlimit(psutil.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
        yield lambda: None
        for process in writers:
            process.rlimit(psutil.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))


@contextmanager
def small_disk(directory, megabytes):
    """Yields the disk, and the words to put in front of a command that is to see it at `directory`."""
    directory.mkdir()
    script = f'mount -t tmpfs -o size={megabytes}m tmpfs "$0" && echo mounted && cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, directory]
    with suppress(FileNotFoundError), subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        if owner.stdout.readline():
            enter = ["nsenter", f"--target={owner.pid}", "--user", "--mount", "--preserve-credentials", "--wd=."]
            yield SmallDisk(Path(f"/proc/{owner.pid}/root{directory}")), enter
            return
    warnings.warn("no tmpfs can be mounted here, so a limit on file size stands in for a full disk", stacklevel=1)
    yield FileSizeLimit(directory), []
