"""The page through which an app that owns its ids asks the daemon, and the socket behind it."""

import re
import signal

import pytest

from support import App, ctl, daemons, freeze, pick, until
from wrapping import charged, listen, unaware_client, unaware_server

NOTICES_HELD = 4


def rings(host, pid):
    """How often a process that has one doorbell has rung it. Its other eventfd stays at 0."""
    counts = re.findall(r"eventfd-count: *(\w+)", host.sh(f"cat /proc/{pid}/fdinfo/*").out)
    return sum(int(count, 16) for count in counts)


def asked(host, pid):
    """How many questions a process has put in its mailbox."""
    return int(host.sh(f"""range=$(awk '/irdord-mailbox/ {{ print $1 }}' /proc/{pid}/maps)
        od -An -N4 -tu4 /proc/{pid}/map_files/$range""").out)


def misuse(link, how):
    index = link.a.sh(f"rdma dev show {link.device}").out.partition(":")[0]
    return link.a.spawn("raw", "mail", index, how).json()


def test_questions_after_the_first_go_by_the_mailbox(transport):
    daemons(transport, a="rules = ({ peer_ird = 4; });", b="limits = { max_ird = 4; };")
    server, address = listen(transport, "--null-param", "--hold", "--count", 3)
    client = unaware_client(transport, address)
    assert [client.do("connect")[0]["qp_ord"] for _ in range(3)] == [4, 4, 4]
    for host, pid in (transport.a, client.process.pid), (transport.b, server.pid):
        assert asked(host, pid) == 2
        until(lambda: len(ctl(host, "connections")) == 3)


def test_a_notice_that_comes_late_rings(roce):
    daemons(roce)
    monitor = roce.a.spawn("irdordctl", "monitor", "--json")
    monitor.expect("monitoring")
    server, address = unaware_server(roce)
    client = unaware_client(roce, address)
    client.process.send("connect")
    until(lambda: charged(roce.a))
    roce.a.sh("sleep 0.2")
    ctl(roce.a, "status")
    server.do("accept")
    assert monitor.json()["event"] == "established"
    assert rings(roce.a, client.process.pid) == 1


def test_notices_that_do_not_fit_go_by_the_socket(roce):
    count = 2 * NOTICES_HELD + 1
    daemon, _ = daemons(roce)
    server, address = unaware_server(roce, "--ord", 2)
    client = unaware_client(roce, address, "--ird", 16, "--count", count)
    client.process.send("connect-threads")
    until(lambda: charged(roce.a) == 16 * count)
    freeze(roce.a, daemon.pid)
    for _ in range(count):
        server.do("accept")
    assert [event["qp_ird"] for event in client.collect()] == [2] * count
    daemon.process.signal(signal.SIGCONT)
    until(lambda: len(ctl(roce.a, "connections")) == count)
    assert charged(roce.a) == 2 * count


def test_a_question_does_not_overtake_the_close_that_makes_room_for_it(roce):
    daemon, _ = daemons(roce, a="rules = ({ max_connections = 1; });")
    _, address = listen(roce, "--hold", "--count", 2)
    client = unaware_client(roce, address)
    client.do("connect")
    freeze(roce.a, daemon.pid)
    client.do("destroy")
    client.process.send("connect")
    until(lambda: re.search("futex|poll", roce.a.sh(f"cat /proc/{client.process.pid}/wchan").out))
    daemon.process.signal(signal.SIGCONT)
    assert client.collect()[0]["event"] == "established"


def test_a_question_that_was_given_up_on_leaves_no_charge(roce):
    daemon, _ = daemons(roce)
    _, address = listen(roce, "--hold", "--count", 2)
    client = unaware_client(roce, address, "--ird", 2)
    client.do("connect")
    until(lambda: ctl(roce.a, "connections"))
    freeze(roce.a, daemon.pid)
    assert pick(client.do("connect")[0], "call errno") == ("rdma_connect", "ECONNREFUSED")
    daemon.process.signal(signal.SIGCONT)
    assert client.do("connect")[0]["qp_ird"] == 2
    until(lambda: len(ctl(roce.a, "connections")) == 2)
    assert charged(roce.a) == 4


def test_a_close_does_not_overtake_the_question_that_it_ends(roce):
    roce.a.daemon()
    assert pick(misuse(roce, "close-unrung"), "event answered") == ("served", 1)
    assert charged(roce.a) == 0


def test_a_wait_on_the_mailbox_can_be_cancelled(roce):
    daemon = roce.a.daemon()
    client = App(roce.a, f"offer {roce.addr_a}")
    until(lambda: charged(roce.a) == 0)
    freeze(roce.a, daemon.pid)
    client.process.send(f"offer {roce.addr_a}")
    until(lambda: asked(roce.a, client.pid) == 1)
    client.process.signal(signal.SIGUSR1)
    assert client.next("error")["errno"] == "ECANCELED"
    client.next("done")
    daemon.process.signal(signal.SIGCONT)
    assert not client.do(f"offer {roce.addr_a}").pending("error")
    until(lambda: charged(roce.a) == 0)


@pytest.mark.parametrize("how, complaint", [
    ("notice-too-many", "no notice is due"), ("offer-as-notice", "not for a mailbox"),
    ("overfull", f"holds {NOTICES_HELD} notices"), ("empty-notice", "type 0 is unknown"),
    ("daemons-id", "not for a mailbox"), ("notice-as-question", "not for a mailbox"),
    ("query", "not for a mailbox"), ("long", "cannot be 65535 bytes long")])
def test_misuse_ends_the_client_and_refunds_it(roce, how, complaint):
    roce.a.daemon()
    assert complaint in misuse(roce, how)["message"]
    until(lambda: pick(ctl(roce.a, "status"), "clients connections") == (1, 0))
    assert charged(roce.a) == 0


def test_a_doorbell_made_to_block_does_not_stop_the_daemon(roce):
    roce.a.daemon()
    assert pick(misuse(roce, "only-the-doorbell"), "event answered") == ("served", 1)
