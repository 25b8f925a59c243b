"""A process in a guest, and what it leaves behind."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from .channel import Channel, Request
from .errors import LabError, LabTimeout
from .settings import TIMEOUT

T = TypeVar("T")


@dataclass(frozen=True)
class Result:
    status: int  # the exit status, or minus the signal's number
    out: str
    err: str

    def json(self) -> Any:
        return json.loads(self.out)

    def json_lines(self) -> list[Any]:
        return [json.loads(line) for line in self.out.splitlines()]


class Process:
    def __init__(self, channel: Channel, request: Request, title: str) -> None:
        assert request.reply
        self.pid: int = request.reply["result"]
        self.reported = False  # whether a sanitizer report of its own has been passed on
        self._channel = channel
        self._request = request
        self._title = title
        self._cursors = {"out": 0, "err": 0}

    @property
    def out(self) -> str:
        """All of stdout so far, read or not."""
        return self._request.streams["out"].decode(errors="replace")

    @property
    def err(self) -> str:
        return self._request.streams["err"].decode(errors="replace")

    @property
    def running(self) -> bool:
        return self._request.status is None

    def line(self, timeout: float = TIMEOUT) -> str:
        """The next line of stdout."""
        return self._await("a line", lambda: self._take("out", ""), timeout).string

    def json(self, timeout: float = TIMEOUT) -> Any:
        return json.loads(self.line(timeout))

    def expect(self, regex: str, timeout: float = TIMEOUT) -> re.Match[str]:
        """The next matching line of stdout or stderr; that stream is then read up to it."""
        return self._await(f"a line matching {regex!r}",
                           lambda: self._take("out", regex) or self._take("err", regex), timeout)

    def send(self, line: str) -> None:
        self._feed(line + "\n", close=False)

    def close_stdin(self) -> None:
        self._feed("", close=True)

    def signal(self, number: int) -> None:
        self._channel.call("kill", child=self._request.id, number=number)

    def wait(self, timeout: float = TIMEOUT, check: bool = False) -> Result:
        """The result holds the whole output, lines already read included."""
        status = self._await("its exit", lambda: self._request.status, timeout)
        if check and status != 0:
            raise LabError(f"failed: {self}")
        return Result(status, self.out, self.err)

    def __str__(self) -> str:
        state = "running" if self.running else f"status {self._request.status}"
        lines = [f"{self._title}  (pid {self.pid}, {state})"]
        for name, text in (("out", self.out), ("err", self.err)):
            lines += [f"  {name}| {line}" for line in _abridge(text.splitlines())]
        return "\n".join(lines)

    def _feed(self, text: str, close: bool) -> None:
        self._channel.call("feed", child=self._request.id, data=text.encode().decode("latin-1"),
                           close=close)

    def _take(self, stream: str, regex: str) -> re.Match[str] | None:
        data, start = self._request.streams[stream], self._cursors[stream]
        while (end := data.find(b"\n", start)) >= 0:
            if match := re.search(regex, data[start:end].decode(errors="replace")):
                self._cursors[stream] = end + 1
                return match
            start = end + 1
        return None

    def _await(self, what: str, probe: Callable[[], T | None], timeout: float) -> T:
        def probe_while_running() -> T | None:
            found = probe()
            if found is None and not self.running:
                raise LabError(f"ended before {what}: {self}")
            return found

        found = self._channel.wait(probe_while_running, timeout)
        if found is None:
            raise LabTimeout(f"waited {timeout:g} s for {what}: {self}")
        return found


def _abridge(lines: list[str], kept: int = 60) -> list[str]:
    if len(lines) <= 2 * kept:
        return lines
    return [*lines[:kept], f"[{len(lines) - 2 * kept} lines left out]", *lines[-kept:]]
