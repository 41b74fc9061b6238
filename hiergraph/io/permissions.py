"""Keeping what a command writes as private as what it reads."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# The permission bits that the running command gives to nothing. Like the umask, they hold for the whole process.
_withheld = 0


@contextmanager
def as_private_as(inputs: Iterable[Path]) -> Iterator[None]:
    """Within the block, give no new file or folder to a group or to others that may not read all the inputs."""
    global _withheld
    former = _withheld
    for status in _statuses(inputs):
        if not status.st_mode & stat.S_IROTH:
            _withheld |= stat.S_IRWXO
            # A new file belongs to this process's group, which need not be the input's.
            if not status.st_mode & stat.S_IRGRP or status.st_gid != os.getegid():
                _withheld |= stat.S_IRWXG
    umask = os.umask(0o077)  # it can be read only by setting it
    os.umask(umask | _withheld)
    try:
        yield
    finally:
        os.umask(umask)
        _withheld = former


def copy_mode(old: Path, new: Path) -> None:
    """Give a file the mode of the one that it replaces, less what `as_private_as` withholds."""
    new.chmod(stat.S_IMODE(old.stat().st_mode) & ~_withheld)


def _statuses(inputs: Iterable[Path]) -> Iterator[os.stat_result]:
    """The status of each input and of the files in it. `-` is standard input. The mode of a pipe says nothing."""
    for path in inputs:
        with suppress(OSError):  # its reader reports a missing input
            status = os.fstat(0) if str(path) == "-" else path.stat()
            if stat.S_ISREG(status.st_mode):
                yield status
            elif stat.S_ISDIR(status.st_mode):
                yield status
                yield from (file.stat() for file in path.rglob("*") if file.is_file())
