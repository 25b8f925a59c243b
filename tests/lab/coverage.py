"""Brings gcov's counters from the guests into the build directory, where gcovr finds them."""

import functools
import tarfile
import tempfile
from pathlib import Path

from .settings import BUILD, COUNTERS


@functools.cache
def counter_files() -> dict[str, Path]:
    """Maps each counter file in a guest to the compiler's notes; empty for an ordinary build."""
    return {f"{COUNTERS}{notes.with_suffix('.gcda')}": notes for notes in BUILD.rglob("*.gcno")
            if not notes.is_symlink()}


def keep(archive: Path) -> None:
    """Unpacks one guest's counters, each beside a link to its notes, in a fresh directory."""
    (BUILD / "guest-counters").mkdir(exist_ok=True)
    directory = Path(tempfile.mkdtemp(dir=BUILD / "guest-counters"))
    with tarfile.open(archive) as tar:
        for name, notes in counter_files().items():
            counters = tar.extractfile(name.lstrip("/"))
            if counters and (data := counters.read()):
                link = directory / notes.relative_to(BUILD)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(notes)
                link.with_suffix(".gcda").write_bytes(data)
