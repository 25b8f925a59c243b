"""Runs the host's programs."""

import os
import subprocess
from pathlib import Path

from .errors import LabError
from .settings import SYSTEM_PATH


def run(*argv: str | Path, cwd: Path | None = None, feed: bytes = b"") -> bytes:
    """Returns the program's stdout. What it makes is readable by every user of a guest."""
    done = subprocess.run(argv, cwd=cwd, input=feed, capture_output=True, umask=0o022,
                          env={**os.environ, "PATH": SYSTEM_PATH, "LC_ALL": "C"})
    if done.returncode:
        raise LabError(f"{argv[0]} failed:\n{done.stderr.decode(errors='replace')}")
    return done.stdout
