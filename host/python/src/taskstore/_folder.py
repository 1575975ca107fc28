"""The store's folder. This package makes it, empty, and never writes in it."""

import contextlib
import errno
import os
from pathlib import Path

from ._errors import ReadOnlyError, unavailable

_NETWORK = {"nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "coda", "ceph", "lustre", "gpfs"}


def identify(folder: Path) -> tuple[int, int] | None:
    """What tells the folder from a later one of the same name, or `None` if there is none."""
    try:
        stat = os.stat(folder)
    except FileNotFoundError:
        return None
    except OSError as cause:
        raise unavailable(f"Cannot open the folder {folder}: {cause.strerror}") from cause
    return stat.st_dev, stat.st_ino


def make(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as cause:
        message = f"Cannot make {folder}: {cause.strerror}"
        if cause.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise ReadOnlyError(f"{message}.", "Get write access there, or name another folder.") from cause
        raise unavailable(message) from cause


def prepare(folder: Path) -> None:
    """Does for an existing folder what the component cannot do from inside it."""
    if _file_system(folder) in _NETWORK:
        hint = "Keep the store on a local disk. Sharing between machines takes a database such as PostgreSQL."
        raise unavailable(f"{folder} is on a network file system", hint=hint)
    # Whoever made the folder may not have synced the names that lead to it.
    for ancestor in [] if (folder / ".store").exists() else folder.resolve().parents:
        with contextlib.suppress(OSError):
            descriptor = os.open(ancestor, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _file_system(folder: Path) -> str | None:
    """Known on Linux only."""
    try:
        mounts = Path("/proc/self/mountinfo").read_text(errors="replace").splitlines()
    except OSError:
        return None
    device = os.stat(folder).st_dev
    ours = (mount for mount in mounts if mount.split()[2] == f"{os.major(device)}:{os.minor(device)}")
    return next((mount.split(" - ")[1].split()[0] for mount in ours), None)
