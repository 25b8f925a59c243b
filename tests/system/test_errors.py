"""Each way to fail has its own name, and harms no other connection."""

import signal

import pytest

from support import (App, address_on_b, cm_ids, ctl, daemons, listening, next_event, pick,
                     plain_listening, until)
from trailers import REFUSAL, REPLY, REQUEST, sealed


def test_five_failures_have_five_names(link):
    daemons(link, b="rules = ({ port = 4420; max_ird = 0; });")
    client = App(link.a, "range ord 4 0")

    assert pick(client.refusal(address_on_b(link)), "error side") == ("no-listener", "remote")

    server, address = listening(link, "answer reject 6e6f")
    assert pick(client.refusal(address), "error data retryable") == (
        "rejected-by-app", "6e6f", False)

    server.do(f"listen {link.addr_b}:4420")
    assert pick(client.refusal(f"{link.addr_b}:4420"), "error limit") == ("unsatisfiable", "policy")

    assert client.refusal(plain_listening(link, "--reject")[1])["error"] == "bare-reject"

    server.do("answer ignore")
    assert pick(client.do("timeout 1500").refusal(address), "error stage errno") == (
        "timed-out", "connect", "ETIMEDOUT")


def test_private_data_arrives_with_its_exact_length(link):
    daemons(link)
    server, address = listening(link, "")
    client = App(link.a)
    request_room, reply_room, reject_room = (239, 239, 229) if link.is_iwarp else (44, 184, 126)
    for asked, answered in (0, 0), (40, 40), (request_room, reply_room):
        # Zeros at the end are the hard case, as IB pads with them.
        request, reply = ("a5" * asked)[:-4].ljust(2 * asked, "0"), "00" * answered
        server.do(f"answer accept {reply}")
        assert client.do(f"data {request}").connect(address)["data"] == reply
        assert server.next("request")["data"] == request
    server.do(f"answer reject {'5a' * reject_room}")
    assert client.refusal(address)["data"] == "5a" * reject_room


def test_private_data_that_does_not_fit_is_a_local_error_that_states_the_room(link):
    daemons(link)
    server, address = listening(link, "")
    client = App(link.a)
    room, reply_room = (239, 239) if link.is_iwarp else (44, 184)
    for length in room + 1, 300:
        refusal = client.do(f"data {'11' * length}").refusal(address)
        assert pick(refusal, "errno side needed available") == ("EMSGSIZE", "local", length, room)
    assert not server.do("count").pending("request") and ctl(link.b, "rejects") == []

    server.do(f"answer accept {'22' * (reply_room + 1)}")
    assert client.do("data").refusal(address)["error"] == "rejected-by-app"
    assert pick(server.next("error"), "errno available") == ("EMSGSIZE", reply_room)


def test_a_silent_host_meets_the_deadline_and_the_stage_is_named(link):
    link.a.daemon()
    client = App(link.a, "timeout 700")
    # Left alone, rxe would give up after 74 s and siw after 133 s.
    client.do(f"connect {link.silent}:4420", timeout=30)
    assert pick(client.next("failed"), "error stage retryable") == ("timed-out", "connect", True)
    until(lambda: cm_ids(link.a) == 0, timeout=30)

    unused = link.silent.replace(".99", ".98")
    assert pick(client.refusal(f"{unused}:4420"), "error stage") == ("timed-out", "address")
    client.finish()


def test_a_daemon_that_hangs_does_not_hang_the_caller(roce):
    daemon = roce.a.daemon()
    client = App(roce.a, "timeout 300")
    daemon.process.signal(signal.SIGSTOP)
    refusal = client.refusal(address_on_b(roce))
    daemon.process.signal(signal.SIGCONT)
    assert pick(refusal, "error stage") == ("timed-out", "daemon")


def test_a_wait_can_be_cancelled(transport):
    transport.a.daemon()
    client = App(transport.a, "timeout 600000")
    client.process.send(f"connect {transport.silent}:4420")
    until(lambda: ctl(transport.a, "connections", "--all"))
    client.process.signal(signal.SIGUSR1)
    assert client.next("failed")["errno"] == "ECANCELED"
    until(lambda: cm_ids(transport.a) == 0, timeout=30)
    client.finish()


def test_addresses_that_cannot_work(transport):
    transport.a.daemon()
    app, port = App(transport.a), transport.port()
    assert app.refusal(f"203.0.113.1:{port}")["error"] == "unreachable"
    for address in "nonsense", f"{transport.addr_b}:0", f"0.0.0.0:{port}":
        assert app.refusal(address)["error"] == "invalid"

    app.do(f"listen 0.0.0.0:{port}")
    for address, error in ((f"0.0.0.0:{port}", "address-in-use"),
                           (f"{transport.addr_a}:{port}", "address-in-use"),
                           (f"{transport.addr_b}:{port}", "no-device")):
        assert app.do(f"listen {address}").next("error")["error"] == error


def test_arguments_are_checked(roce):
    roce.a.daemon()
    app = App(roce.a)
    for command in ("range ord 4 5", "range ird -3 0", "range nothing 1 1", "timeout 0",
                    "warm 4097", "features 0 4", "source fe80::1", "prepare 192.0.2.2:1 4097"):
        assert app.do(command).next("error")["errno"] == "EINVAL", command


def test_no_daemon(roce):
    result = roce.a.run("app")
    assert result.status == 1
    assert pick(result.json(), "error retryable") == ("no-daemon", True)
    assert "/run/irdord/irdord.sock" in result.json()["message"]


def test_a_bad_config_and_a_second_daemon_do_not_start(roce):
    roce.a.write("/tmp/bad.conf", "\nlimits = { max_irt = 4; };\n")
    result = roce.a.run("irdordd", "--config", "/tmp/bad.conf")
    assert result.status == 1 and "/tmp/bad.conf:2:" in result.err
    assert roce.a.run("irdordd", "stray").status == 2

    roce.a.daemon()
    result = roce.a.run("irdordd", "--config", "/dev/null")
    assert result.status == 1 and "another irdordd" in result.err
    assert ctl(roce.a, "status")["clients"] == 1


def test_a_malformed_trailer_is_refused_by_name_and_disturbs_nobody(link):
    daemons(link)
    server, address = listening(link)
    bystander = App(link.a, "qp exposing")
    bystander.connect(address)

    good = bytes([16, 16, 0, 0, 0x10, 0])
    for error, code, data in (
            ("protocol", 7, sealed(bytes([16, 16, 99, 0, 0x10, 0]), REQUEST, link.is_iwarp)),
            ("version", 8, sealed(good, REQUEST, link.is_iwarp, version=2))):
        [rejected] = link.a.run("plain", "connect", address, "--data", data.hex()).json_lines()
        assert bytes.fromhex(rejected["data"])[-22] == code
        assert ctl(link.b, "rejects")[-1]["error"] == error

    # A reply that gives more than was offered, and a refusal with a limit that does not exist.
    for options in (["--data", sealed(bytes([64, 64, 64, 0, 0, 0]), REPLY, link.is_iwarp).hex()],
                    ["--reject", "--data",
                     sealed(bytes([1, 7]) + bytes(14), REFUSAL, link.is_iwarp).hex()]):
        peer, peer_address = plain_listening(link, *options)
        assert pick(bystander.refusal(peer_address), "error side") == ("protocol", "remote")
    assert bystander.reads(8) == 8


MALFORMED = {
    "short": (["0100"], "protocol"),
    "unknown type": (["hello", "3f00100000000000" + "00" * 8], "protocol"),
    "wrong length": (["hello", "0c00180000000000" + "00" * 16], "protocol"),
    "no hello": (["close=1"], "protocol"),
    "two hellos": (["hello", "hello"], "protocol"),
    "too large": (["hello", "zeros=9000"], "protocol"),
    "another version": (["0100380000000000" + "00" * 8 + "63" + "00" * 39], "version"),
}


def test_a_malformed_message_ends_only_its_own_client(roce):
    daemon, _ = daemons(roce)
    server, address = listening(roce)
    bystander = App(roce.a, "qp exposing")
    bystander.connect(address)
    for name, (packets, error) in MALFORMED.items():
        assert roce.a.run("raw", "send", *packets).json()["error"] == error, name
    assert daemon.log.count("hung up on") == len(MALFORMED)
    assert bystander.reads(8) == 8


def test_a_create_callback_that_fails_is_reported_at_both_ends(transport):
    daemons(transport)
    server, address = listening(transport, "qp failing")
    assert pick(App(transport.a).refusal(address), "error side") == ("system", "remote")
    assert "the create callback" in ctl(transport.b, "rejects")[0]["message"]
    assert pick(App(transport.a, "qp failing").refusal(address), "errno side") == ("EDOM", "local")


def test_an_error_after_the_end_brings_no_second_ending(roce):
    daemons(roce)
    peer, address = plain_listening(roce, "--hold")
    client = App(roce.a)
    client.connect(address)
    next_event(peer, "established")

    # Each change of a neighbour's MAC raises UNREACHABLE. The id is closing after the first, as
    # its disconnect cannot arrive.
    neighbour = f"ip neighbour replace {roce.addr_b} dev {roce.netdev} lladdr"
    mac = roce.b.read(f"/sys/class/net/{roce.netdev}/address").strip()
    roce.a.cleanup.callback(roce.a.sh, f"{neighbour} {mac}")
    roce.a.sh(f"{neighbour} 02:00:00:00:00:41")
    assert client.next("ended")["error"] == "unreachable"
    assert cm_ids(roce.a) == 1
    roce.a.sh(f"{neighbour} 02:00:00:00:00:42; {neighbour} {mac}")
    until(lambda: cm_ids(roce.a) == 0)
    assert client.count()["ended"] == 1 and not client.pending("ended", "failed")


@pytest.mark.parametrize("action", ["fork", "setuid 1001"])
def test_the_parent_carries_on_after_a_fork_or_a_change_of_uid(transport, action):
    daemons(transport)
    server, address = listening(transport)
    client = App(transport.a, "qp exposing")
    client.connect(address)
    client.do(action)
    if action == "fork":
        assert [event["error"] for event in client.pending("error")] == ["forked"] * 3
        assert client.next("child")["opened"]
        assert client.reads(8) == 8

    assert client.connect(address)["qp_state"] == "RTS"
    until(lambda: server.count()["live"] == 2)
    assert server.reads(8) == 16
    server.do("close")
    assert [client.next("ended")["error"] for _ in range(2)] == ["disconnected"] * 2
