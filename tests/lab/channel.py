"""The host's end of the conversation with guest/agent.py."""

import contextlib
import itertools
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .errors import LabError, LabTimeout
from .machine import Machine
from .settings import BOOT_TIMEOUT, TIMEOUT

T = TypeVar("T")


@dataclass
class Request:
    """All that has come back for one request; for a spawn, that includes the process's doings."""
    id: int
    reply: dict[str, Any] | None = None
    streams: dict[str, bytearray] = field(
        default_factory=lambda: {"out": bytearray(), "err": bytearray()})
    status: int | None = None


class Channel:
    def __init__(self, machine: Machine) -> None:
        self.broken = False
        self._machine = machine
        self._ids = itertools.count(1)
        self._requests = {0: Request(0)}  # the agent announces itself with a reply to 0
        self._kernel_log: list[str] = []
        self._changed = threading.Condition()
        self._sending = threading.Lock()
        threading.Thread(target=self._receive, daemon=True).start()

    def await_agent(self) -> None:
        self._await_reply(self._requests[0], "the boot", BOOT_TIMEOUT)

    def request(self, op: str, **arguments: Any) -> Request:
        """Returns once the agent has carried the request out."""
        request = Request(next(self._ids))
        with self._changed:
            self._requests[request.id] = request
        line = json.dumps({"id": request.id, "op": op, **arguments}) + "\n"
        # The wait below reports a guest that has gone.
        with self._sending, contextlib.suppress(OSError):
            self._machine.agent_socket.sendall(line.encode())
        reply = self._await_reply(request, op, TIMEOUT)
        if "error" in reply:
            raise LabError(f"{op}: {reply['error']}")
        return request

    def call(self, op: str, **arguments: Any) -> Any:
        reply = self.request(op, **arguments).reply
        return reply and reply["result"]

    def wait(self, probe: Callable[[], T | None], timeout: float) -> T | None:
        """Tries `probe` after each message until it gives something; None if time runs out."""
        found = None

        def settled() -> bool:
            nonlocal found
            found = probe()
            return found is not None or self.broken

        with self._changed:
            self._changed.wait_for(settled, timeout)
        if found is None and self.broken:
            raise LabError(f"the guest has stopped; its console:\n{self._machine.console()}")
        return found

    def take_kernel_log(self) -> list[str]:
        """Returns the records of /dev/kmsg since the last call."""
        with self._changed:
            records, self._kernel_log = self._kernel_log, []
        return records

    def forget_requests(self) -> None:
        with self._changed:
            self._requests.clear()

    def _await_reply(self, request: Request, what: str, timeout: float) -> dict[str, Any]:
        reply = self.wait(lambda: request.reply, timeout)
        if reply is None:
            self.broken = True
            raise LabTimeout(f"the guest hangs in {what}; its console:\n{self._machine.console()}")
        return reply

    def _receive(self) -> None:
        connection = self._machine.agent_socket
        with connection, connection.makefile("rb") as lines:
            with contextlib.suppress(OSError, ValueError):  # a guest can end in mid-line
                for line in lines:
                    with self._changed:
                        self._file(json.loads(line))
                        self._changed.notify_all()
        with self._changed:
            self.broken = True
            self._changed.notify_all()

    def _file(self, message: dict[str, Any]) -> None:
        if "kmsg" in message:
            self._kernel_log.append(message["kmsg"])
        elif request := self._requests.get(message["id"]):
            if "stream" in message:
                request.streams[message["stream"]] += message["data"].encode("latin-1")
            elif "status" in message:
                request.status = message["status"]
            else:
                request.reply = message
