"""Where the kernel's packages come from. Nothing here needs root or changes the system's apt."""

import re
import time
from pathlib import Path

from .errors import LabError
from .settings import CACHE
from .tools import run

DAY = 24 * 60 * 60


class Unavailable(LabError):
    """An archive cannot supply the kernel."""


class Archive:
    def __init__(self, *options: str) -> None:
        self._options = [f"-o{option}" for option in options]

    def apt(self, tool: str, *arguments: str, cwd: Path | None = None) -> str:
        try:
            return run(f"apt-{tool}", *self._options, *arguments, cwd=cwd).decode()
        except LabError as error:
            raise Unavailable(error) from None

    def kernel_release(self, series: str) -> str:
        """The release that the series' meta-package stands for now."""
        meta = f"linux-image-{series}-amd64"
        found = re.search(r"Depends: linux-image-(\S+)", self.apt("cache", "depends", meta))
        if not found:
            raise Unavailable(f"apt does not know {meta}")
        return found[1]


def security_archive() -> Archive:
    """Debian 12's security suite, which carries the kernel, with package lists of our own.

    It is for a system whose lists are stale, or lack that suite, as a debootstrap root's do.
    """
    state = CACHE / "apt"
    sources = state / "sources.list"
    archive = Archive(f"Dir::Etc::SourceList={sources}", "Dir::Etc::SourceParts=-",
                      f"Dir::State::Lists={state}/lists", f"Dir::Cache={state}")
    stamp = state / "updated"
    if not stamp.exists() or time.time() - stamp.stat().st_mtime > DAY:
        (state / "lists/partial").mkdir(parents=True, exist_ok=True)
        sources.write_text(f"deb [arch=amd64] {_security_mirror()} bookworm-security main\n")
        archive.apt("get", "update", "--error-on=any")
        stamp.touch()
    return archive


def _security_mirror() -> str:
    """The system's, or else the usual place beside its main mirror."""
    for label, suffix in (("Debian-Security", ""), ("Debian", "-security")):
        mirrors = Archive().apt("get", "indextargets", "--format", "$(REPO_URI)", f"Label: {label}")
        if mirrors.split():
            return mirrors.split()[0].rstrip("/") + suffix
    raise LabError("apt has no lists from a Debian mirror: run apt-get update")
