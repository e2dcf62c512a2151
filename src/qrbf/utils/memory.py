"""The memory available to this process, and checks that run before a large allocation."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from qrbf.errors import TooLargeError

TYPE_TWO_REMEDY = "Use a type II network with fewer centres, such as centers=1000."

_UNCHECKED_BYTES = 2**26
_DEFAULT_BUDGET_BYTES = 3e9
_PROC_DIRECTORY = Path("/proc/self")
# By filesystem type: the limit file, the usage file, and the prefix of memory.stat's keys.
_CGROUP_FILES = {
    "cgroup2": ("memory.max", "memory.current", ""),
    "cgroup": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def available_bytes() -> int:
    """Return the bytes that the host, every enclosing cgroup and ``ulimit`` all still allow."""
    import psutil

    # psutil reports the host's memory even inside a container.
    host_bytes = psutil.virtual_memory().available
    return max(min([host_bytes, *_iter_cgroup_headroom(), *_iter_rlimit_headroom()]), 0)


def get_default_budget(requested_bytes: float) -> float:
    """Return the budget in bytes for a job that can trade memory for time."""
    if requested_bytes <= _UNCHECKED_BYTES:
        return _DEFAULT_BUDGET_BYTES
    return min(_DEFAULT_BUDGET_BYTES, 0.7 * available_bytes())


def is_available(byte_count: float) -> bool:
    """Return whether `byte_count` bytes can be allocated."""
    return byte_count <= _UNCHECKED_BYTES or byte_count <= available_bytes()


def require_memory(byte_count: float, purpose: str, remedy: str = TYPE_TWO_REMEDY) -> None:
    """Raise `TooLargeError` unless `byte_count` bytes are free. `purpose` begins its message."""
    if not is_available(byte_count):
        raise TooLargeError(
            f"{purpose} needs {byte_count / 1e9:,.1f} GB of memory, and "
            f"{available_bytes() / 1e9:,.1f} GB are free. {remedy}"
        )


def _iter_rlimit_headroom() -> Iterator[int]:
    """Yield the bytes left under ``ulimit -v`` and ``ulimit -d``, on systems that enforce them."""
    import psutil

    if not hasattr(psutil, "RLIMIT_AS"):
        return
    process = psutil.Process()
    usage = process.memory_info()
    for resource, used_bytes in (psutil.RLIMIT_AS, usage.vms), (psutil.RLIMIT_DATA, usage.data):
        soft_limit, _ = process.rlimit(resource)
        if soft_limit != psutil.RLIM_INFINITY:
            yield soft_limit - used_bytes


def _iter_cgroup_headroom() -> Iterator[int]:
    """Yield each cgroup's limit minus the usage of all its processes, excluding the page cache."""
    for filesystem, directory in _iter_cgroup_directories():
        limit_name, usage_name, prefix = _CGROUP_FILES[filesystem]
        with suppress(OSError, ValueError):  # The controller is disabled, or the limit is "max".
            headroom = int((directory / limit_name).read_text())
            with suppress(OSError):  # Sandboxed kernels may expose only the limit.
                headroom -= int((directory / usage_name).read_text())
                statistics = dict(map(str.split, _read_lines(directory / "memory.stat")))
                for key in "active_file", "inactive_file":
                    headroom += int(statistics.get(prefix + key, 0))
            yield headroom


def _iter_cgroup_directories() -> Iterator[tuple[str, Path]]:
    """Yield the filesystem type and directory of this process's memory cgroup and its ancestors."""
    cgroup_paths = {}
    for line in _read_lines(_PROC_DIRECTORY / "cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            cgroup_paths["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in _read_lines(_PROC_DIRECTORY / "mountinfo"):
        mount_fields, _, filesystem_fields = line.partition(" - ")
        filesystem, *_, options = filesystem_fields.split(" ")
        has_memory = filesystem == "cgroup2" or "memory" in options.split(",")
        if filesystem in cgroup_paths and has_memory:
            # A container mounts only the subtree under mount_root.
            mount_root, mount_point = mount_fields.split(" ")[3:5]
            cgroup_path = cgroup_paths[filesystem]
            for ancestor in cgroup_path, *cgroup_path.parents:
                if ancestor.is_relative_to(mount_root):
                    yield filesystem, Path(mount_point, ancestor.relative_to(mount_root))


def _read_lines(path: Path) -> list[str]:
    """Return the lines of a kernel interface file, or none on a system without it."""
    try:
        return path.read_text(errors="surrogateescape").splitlines()
    except OSError:
        return []
