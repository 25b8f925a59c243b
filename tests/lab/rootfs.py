"""What a guest's root consists of: some of the host's directories, and an /etc of its own."""

import io
import tarfile
import time
from pathlib import Path

from . import coverage
from .settings import BUILD, CHECKOUT, COUNTERS, EXCHANGE, LAB, REPORTS, USERS

HOST_DIRECTORIES = ["/usr", "/etc/alternatives", "/var/lib/dpkg", str(CHECKOUT), str(BUILD)]
HOST_FILES = ["etc/ld.so.cache", "etc/ld.so.conf", "etc/ld.so.conf.d/*", "etc/libibverbs.d/*",
              "etc/os-release", "etc/protocols", "etc/services",
              "usr/lib/systemd/system/*.target", "usr/lib/systemd/system/systemd-journald.s*",
              "usr/lib/systemd/system/systemd-journald-dev-log.socket"]
GUEST_FILES = {"agent.py": "/lab", "lab-agent.service": "/etc/systemd/system",
               "journald.conf": "/etc/systemd"}
DIRECTORIES = {"/tmp": 0o1777, "/var/tmp": 0o1777, REPORTS: 0o1777, EXCHANGE: 0o755,
               "/var/log": 0o755, "/root": 0o755}

# LeakSanitizer needs ptrace, which a hardened unit forbids; a directly run daemon is checked.
SERVICE_DEFAULTS = f"""[Manager]
DefaultEnvironment=ASAN_OPTIONS=detect_leaks=0 GCOV_PREFIX={COUNTERS}
"""


def describe(directory: Path, kernel: Path) -> None:
    """Writes the two files from which guest/init assembles the root."""
    mounts = [(Path(path).resolve(), path) for path in HOST_DIRECTORIES if Path(path).is_dir()]
    mounts.append((kernel / "lib/modules", "/usr/lib/modules"))
    (directory / "mounts").write_text("".join(f"{source}\n{at}\n" for source, at in mounts))

    with tarfile.open(directory / "root.tar", "w") as tar:
        for name in ("bin", "sbin", "lib", "lib64"):
            _add(tar, name, type=tarfile.SYMTYPE, linkname=f"usr/{name}")
        _add(tar, "var/run", type=tarfile.SYMTYPE, linkname="/run")
        for name, mode in DIRECTORIES.items():
            _add(tar, name, mode=mode, type=tarfile.DIRTYPE)
        for pattern in HOST_FILES:
            for path in Path("/").glob(pattern):
                if path.is_file():
                    _add(tar, str(path), path.read_bytes())
        for name, place in GUEST_FILES.items():
            _add(tar, f"{place}/{name}", (LAB / "guest" / name).read_bytes())
        for name, text in _generated_files().items():
            _add(tar, name, text.encode())
        # Made beforehand, so that every user can add to the same counters.
        for name in coverage.counter_files():
            _add(tar, name, mode=0o666)


def _generated_files() -> dict[str, str]:
    accounts = {**USERS, "nobody": 65534}.items()
    files = {
        "/etc/passwd": "".join(f"{name}:x:{n}:{n}::/tmp:/bin/sh\n" for name, n in accounts),
        "/etc/group": "".join(f"{name}:x:{n}:\n" for name, n in accounts),
        "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
        "/etc/hosts": "127.0.0.1 localhost a b\n::1 localhost\n",
        "/etc/systemd/system.conf": SERVICE_DEFAULTS,
    }
    if coverage.counter_files():
        files["/etc/systemd/system/irdord.service.d/coverage.conf"] = (
            f"[Service]\nReadWritePaths={COUNTERS}\n")
    return files


def _add(tar: tarfile.TarFile, name: str, data: bytes = b"", mode: int = 0o644,
         type: bytes = tarfile.REGTYPE, linkname: str = "") -> None:
    entry = tarfile.TarInfo(name.lstrip("/"))
    entry.size, entry.mode, entry.type, entry.linkname = len(data), mode, type, linkname
    entry.mtime = int(time.time())
    tar.addfile(entry, io.BytesIO(data))
