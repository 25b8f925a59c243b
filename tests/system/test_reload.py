"""Reloading, and what the daemon tells systemd and the journal."""

import json
import signal

from lab import Host
from support import App, address_on_b, ctl, daemons, listening, pick, until


def cap(depth: int) -> str:
    return f"limits = {{ max_ird = {depth}; }};"


def unit(host: Host, name: str) -> str:
    return host.run("systemctl", "show", f"--property={name}", "--value", "irdord").out.strip()


def test_a_peer_that_overstates_its_depth_is_capped_by_a_reload(mpa1):
    claim = f'peer = "{mpa1.addr_b}"; trailer = false; peer_ird = 16;'
    ours, _ = daemons(mpa1, a=f"rules = ( {{ {claim} }} );", b=cap(8))
    address = address_on_b(mpa1)
    mpa1.b.spawn("irdordctl", "serve", address).expect("listening")
    ping = "irdordctl", "--json", "ping", address, "--reads", 1000

    before = mpa1.a.run(*ping)
    assert before.status == 1
    assert pick(before.json(), "ok ord error") == (False, 16, "read-failed")

    mpa1.a.write(ours.config_path, f"rules = ( {{ {claim} max_ord = 8; }} );")
    assert ctl(mpa1.a, "reload")["ok"]
    assert pick(mpa1.a.run(*ping, check=True).json(), "ok ord reads") == (True, 8, 1000)


def test_a_reload_under_load_changes_the_next_connection_and_drops_none(transport):
    _, daemon = daemons(transport)
    _, address = listening(transport, "qp exposing; quiet")
    reader = App(transport.a, f"qp exposing; churn {address} 1; " + f"connect {address}; " * 4
                 + "keep-reading")
    churner = App(transport.a, f"quiet; keep-churning {address}")
    probe = App(transport.a)

    transport.b.write(daemon.config_path, cap(8))
    ctl(transport.b, "reload")
    assert probe.connect(address)["qp_ord"] == 8

    transport.b.write(daemon.config_path, cap(2))
    daemon.process.signal(signal.SIGHUP)
    until(lambda: daemon.log.count("reloaded") == 2)
    assert probe.connect(address)["qp_ord"] == 2

    churned = churner.do("rest").count()
    assert churned["established"] > 0 and churned["failed"] == 0
    assert pick(reader.do("rest").count(), "live bad_reads") == (4, 0)
    assert reader.reads(64) == 4 * 64
    assert [row["ord"] for row in ctl(transport.a, "connections", "--pid", reader.pid)] == [16] * 4


def test_a_bad_file_or_a_plain_user_changes_nothing(roce):
    _, daemon = daemons(roce, b=cap(8))
    _, address = listening(roce)

    roce.b.write(daemon.config_path, cap(2))
    refused = roce.b.run("irdordctl", "--json", "reload", user="alice")
    assert (refused.status, refused.json()["error"]) == (1, "not-permitted")

    roce.b.write(daemon.config_path, cap(2) + "\nrules = ( { max_orb = 1; } );")
    failed = roce.b.run("irdordctl", "reload")
    assert failed.status == 1 and f"{daemon.config_path}:2:" in failed.err
    assert "an earlier one holds" in roce.b.run("irdordctl", "status").out
    assert App(roce.a).connect(address)["qp_ord"] == 8


def test_an_overdrawn_pool_gives_nothing_until_it_drains(roce):
    _, daemon = daemons(roce)
    server, address = listening(roce)
    holder = App(roce.a, f"qp exposing; connect {address}; connect {address}")
    client = App(roce.a)

    roce.b.write(daemon.config_path, 'devices = ( { name = "rxe0"; ird_pool = 16; } );')
    ctl(roce.b, "reload")
    assert pick(client.refusal(address), "limit available retryable") == ("pool", 0, True)
    assert holder.reads(64) == 128

    holder.finish()
    until(lambda: server.count()["ended"] == 2)
    assert client.connect(address)["qp_ord"] == 8


def test_systemctl_reloads_and_shows_the_status(roce):
    roce.a.daemon()
    service = roce.b.service()
    pid = service.pid
    _, address = listening(roce)
    client = App(roce.a)

    roce.b.write(service.config_path, cap(4))
    roce.b.run("systemctl", "reload", "irdord", check=True)
    assert client.connect(address)["qp_ord"] == 4
    until(lambda: unit(roce.b, "StatusText").startswith("1 connections, 1 listeners"))

    roce.b.write(service.config_path, cap(2) + " oops")
    assert roce.b.run("systemctl", "reload", "irdord").status != 0
    assert f"{service.config_path}:1:" in service.journal()
    assert "has errors" in unit(roce.b, "StatusText")
    assert (unit(roce.b, "ActiveState"), service.pid) == ("active", pid)
    assert client.connect(address)["qp_ord"] == 4


def test_the_journal_has_fields_and_a_rate_limit(roce):
    service = roce.a.service("limits = { max_ord = 4; };")
    address = address_on_b(roce)
    client = App(roce.a, "quiet; range ord 16 8", user="alice")

    def refusals():
        entries = [json.loads(line) for line in service.journal("json").splitlines()]
        return [entry for entry in entries if "IRDORD_ERROR" in entry]

    client.do(f"start {address} 20")
    until(lambda: client.count()["failed"] == 20)
    [entry] = refusals()
    assert {key[7:]: value for key, value in entry.items() if key.startswith("IRDORD_")} == {
        "ERROR": "unsatisfiable", "PEER": address, "DEVICE": "rxe0", "PID": str(client.pid),
        "UID": roce.a.run("id", "-u", "alice").out.strip(), "COMM": "app", "SIDE": "local",
        "DIRECTION": "ord", "LIMIT": "policy", "NEEDED": "8", "AVAILABLE": "4"}

    # No two of these are alike. The limit is 100 in 10 s.
    for first in range(1, 301, 50):
        client.do(";".join(f"start {roce.addr_b}:{port} 1" for port in range(first, first + 50)))
    until(lambda: client.count()["failed"] == 320)
    status, logged = ctl(roce.a, "status"), len(refusals())
    assert 90 <= logged <= 100 * (status["uptime_ms"] // 10000 + 2)
    assert logged + status["suppressed_logs"] == 320


WATCHDOG_LISTENER = """
import socket
with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
    manager.bind("\\0irdord-test-notify")
    print("bound", flush=True)
    for _ in range(1000):
        print(manager.recv(4096).decode().replace("\\n", " "), flush=True)
"""


def test_the_watchdog_is_fed_and_a_reload_is_announced(pair):
    manager = pair.a.spawn("/usr/bin/python3", "-IS", "-c", WATCHDOG_LISTENER)
    manager.expect("bound")
    daemon = pair.a.daemon(env={"NOTIFY_SOCKET": "@irdord-test-notify", "WATCHDOG_USEC": "600000"})

    for notice in "READY=1", "WATCHDOG=1", "WATCHDOG=1":
        manager.expect(notice)
    daemon.process.signal(signal.SIGHUP)
    for notice in r"RELOADING=1 MONOTONIC_USEC=\d+", "READY=1", "WATCHDOG=1":
        manager.expect(notice)
