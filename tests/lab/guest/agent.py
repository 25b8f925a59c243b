"""Runs in a guest and carries out the host's requests, which come over a virtio-serial port.

Each message is a line of JSON, with bytes as Latin-1. A request has an "id", an "op" that names a
method of Agent, and that method's arguments. Its reply has the id and a "result" or an "error".
A process's output and exit status follow later, under the id of the request that spawned it.
"""

import json
import os
import resource
import select
import signal
import subprocess
from collections.abc import Callable
from typing import IO, Any

CHUNK = 65536


class Agent:
    def __init__(self) -> None:
        name = next(name for name in os.listdir("/dev") if name.startswith("vport"))
        self.port = os.open(f"/dev/{name}", os.O_RDWR)
        self.kmsg = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
        self.inbox = bytearray()
        self.outbox = bytearray()
        self.request_id = 0
        self.children: dict[int, Child] = {}
        self.poller = select.poll()
        self.handlers: dict[int, Callable[[], object]] = {}
        self.watch(self.port, self.take_requests)
        self.watch(self.kmsg, self.forward_kernel_log)

    def watch(self, fd: int, handler: Callable[[], object], events: int = select.POLLIN) -> None:
        self.handlers[fd] = handler
        self.poller.register(fd, events)

    def unwatch(self, fd: int) -> None:
        if self.handlers.pop(fd, None):
            self.poller.unregister(fd)

    def send(self, **message: Any) -> None:
        self.outbox += json.dumps(message).encode() + b"\n"

    def serve(self) -> None:
        self.send(id=0, result="ready")
        while True:
            while self.outbox:
                del self.outbox[:os.write(self.port, self.outbox[:CHUNK])]
            for fd, handler in [(fd, self.handlers[fd]) for fd, _ in self.poller.poll()]:
                # An earlier handler may have closed this descriptor, or reused its number.
                if self.handlers.get(fd) is handler:
                    handler()

    def take_requests(self) -> None:
        data = os.read(self.port, CHUNK)
        if not data:
            raise SystemExit("the host has gone")
        self.inbox += data
        if b"\n" not in data:
            return
        *lines, self.inbox = self.inbox.split(b"\n")
        for line in lines:
            request = json.loads(line)
            self.request_id = request.pop("id")
            try:
                self.send(id=self.request_id, result=getattr(self, request.pop("op"))(**request))
            except (OSError, KeyError, ValueError) as error:
                self.send(id=self.request_id, error=f"{type(error).__name__}: {error}")

    def forward_kernel_log(self) -> None:
        while True:
            try:
                self.send(kmsg=os.read(self.kmsg, CHUNK).decode("latin-1"))
            except BrokenPipeError:
                self.send(kmsg="0;WARNING: the kernel's log overflowed before it was read")
            except BlockingIOError:
                return

    def spawn(self, argv: list[str], env: dict[str, str], user: str | None) -> int:
        identity: dict[str, Any] = {}
        if user:
            import grp
            import pwd
            groups = [group.gr_gid for group in grp.getgrall() if user in group.gr_mem]
            identity = dict(user=user, group=pwd.getpwnam(user).pw_gid, extra_groups=groups)
        process = subprocess.Popen(
            argv, env=env, cwd="/tmp", bufsize=0, start_new_session=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **identity)
        self.children[self.request_id] = Child(self, self.request_id, process)
        return process.pid

    def feed(self, child: int, data: str, close: bool) -> None:
        if child in self.children:
            self.children[child].feed(data.encode("latin-1"), close)

    def kill(self, child: int, number: int) -> None:
        if child in self.children:
            os.kill(self.children[child].process.pid, number)

    def make_directory(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)

    def write(self, path: str, data: str) -> None:
        self.make_directory(os.path.dirname(path) or ".")
        with open(path, "wb") as file:
            file.write(data.encode("latin-1"))

    def read(self, path: str) -> str:
        with open(path, "rb") as file:
            return file.read().decode("latin-1")

    def kill_descendants(self) -> None:
        """Ends all that was spawned, with its offspring: the rest of the agent's own cgroup."""
        cgroup = self.read("/proc/self/cgroup").strip().removeprefix("0::")
        for _ in range(100):
            pids = set(map(int, self.read(f"/sys/fs/cgroup{cgroup}/cgroup.procs").split()))
            pids.discard(os.getpid())
            if not pids:
                for child in list(self.children.values()):
                    child.reap()
                return
            # All are killed before any is awaited, since one's exit can wait for another's.
            for pidfd in [fd for fd in map(kill_process, pids) if fd is not None]:
                ending = select.poll()
                ending.register(pidfd, select.POLLIN)
                ending.poll()
                os.close(pidfd)
        raise OSError("processes appear faster than they can be killed")

    def take_reports(self, directory: str) -> list[str]:
        """Brings the host's copy of the kernel's log up to date, and empties the directory."""
        self.forward_kernel_log()
        reports = []
        for entry in os.scandir(directory):
            reports.append(self.read(entry.path))
            os.unlink(entry.path)
        return reports


class Child:
    """A spawned process. Its output is forwarded until the pipes close, even after its exit."""

    def __init__(self, agent: Agent, key: int, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout and process.stderr
        self.agent = agent
        self.key = key
        self.process = process
        self.stdin = process.stdin
        self.unsent = b""
        self.closing = False
        os.set_blocking(self.stdin.fileno(), False)
        self.outputs = {"out": process.stdout, "err": process.stderr}
        for name in self.outputs:
            self.follow(name)
        self.pidfd = os.pidfd_open(process.pid)
        agent.watch(self.pidfd, self.reap)

    def follow(self, name: str) -> None:
        os.set_blocking(self.outputs[name].fileno(), False)
        self.agent.watch(self.outputs[name].fileno(), lambda: self.forward(name))

    def forward(self, name: str) -> None:
        pipe = self.outputs[name]
        data = None if pipe.closed else pipe.read(CHUNK)  # one read takes all that a pipe holds
        if data:
            self.agent.send(id=self.key, stream=name, data=data.decode("latin-1"))
        elif data is not None:
            self.close(pipe)

    def feed(self, data: bytes = b"", close: bool = False) -> None:
        if self.stdin.closed:
            return
        self.unsent += data
        self.closing |= close
        try:
            self.unsent = self.unsent[self.stdin.write(self.unsent) or 0:]
        except BrokenPipeError:
            self.unsent = b""
        if self.unsent:
            self.agent.watch(self.stdin.fileno(), self.feed, select.POLLOUT)
        elif self.closing:
            self.close(self.stdin)
        else:
            self.agent.unwatch(self.stdin.fileno())

    def close(self, pipe: IO[bytes]) -> None:
        if not pipe.closed:
            self.agent.unwatch(pipe.fileno())
            pipe.close()

    def reap(self) -> None:
        status = self.process.wait()
        for name in self.outputs:
            self.forward(name)
        self.close(self.stdin)
        self.agent.unwatch(self.pidfd)
        os.close(self.pidfd)
        del self.agent.children[self.key]
        self.agent.send(id=self.key, status=status)


def kill_process(pid: int) -> int | None:
    """Returns a descriptor that turns readable at the exit, or None if that has passed."""
    try:
        os.kill(pid, signal.SIGKILL)
        return os.pidfd_open(pid)
    except ProcessLookupError:
        return None


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    resource.setrlimit(resource.RLIMIT_NOFILE, (65536, 524288))
    Agent().serve()
