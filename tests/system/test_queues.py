"""Queue sizes are clamped to the device, features are agreed, and failed work is explained."""

import re

import pytest

from support import (ALL_FEATURES, ATOMICS, MEMORY_WINDOWS, App, ctl, daemons, listening, pick,
                     plain_listening, until)

REMOTE_ATOMIC = 8


def device_limit(link, name):
    text = link.a.run("ibv_devinfo", "-v", "-d", link.device, check=True).out
    return int(re.findall(rf"\b{name}:\s+(\d+)", text)[0])


def test_too_much_is_clamped_and_reported(transport):
    daemons(transport)
    server, address = listening(transport)
    huge = 1 << 30
    client = App(transport.a, "; ".join(
        f"range {name} {huge} 0"
        for name in ("send-queue", "recv-queue", "send-sge", "recv-sge", "read-sge", "inline")))
    ours = client.connect(address)

    limits = {name: device_limit(transport, name)
              for name in ("max_qp_wr", "max_sge", "max_sge_rd", "max_cqe")}
    entries = ours["send_queue"] + ours["recv_queue"]
    assert entries == min(2 * limits["max_qp_wr"], limits["max_cqe"]) <= ours["cq_size"]
    assert ours["send_queue"] <= ours["qp_send_queue"]
    assert pick(ours, "send_sge recv_sge read_sge") == pick(limits, "max_sge max_sge max_sge_rd")
    assert ours["inline"] == (80 if transport.is_iwarp else 512)
    assert client.reads(64) == 64


def test_a_minimum_is_refused_by_the_limits_name(transport):
    daemons(transport)
    server, address = listening(transport)
    client = App(transport.a)
    cases = [("send-queue", "max_qp_wr"), ("recv-sge", "max_sge"), ("read-sge", "max_sge_rd")]
    if not transport.is_iwarp:
        cases.append(("recv-queue", "max_cqe"))
    for quantity, name in cases:
        limit = device_limit(transport, name)
        refusal = client.do(f"range {quantity} -1 {limit + 1}").refusal(address)
        assert pick(refusal, "error direction needed limit_value") == (
            "queue-limit", quantity, limit + 1, limit)
        assert f"{transport.device} has {name} {limit}" in refusal["message"]
        client.do(f"range {quantity} -1 0")
    assert "max_inline_data" in client.do("range inline -1 1000").refusal(address)["message"]

    server, address = listening(transport, "range send-sge -1 1000")
    assert pick(App(transport.a).refusal(address), "error side") == ("queue-limit", "remote")


def test_the_send_queue_is_deep_enough_for_the_ord(transport):
    daemons(transport)
    server, address = listening(transport, "qp exposing; range ird 64 0; range send-queue 1 0")
    client = App(transport.a, "range send-queue 2 0; range recv-queue 0 0; range ord 64 0")
    assert pick(client.connect(address), "ord send_queue recv_queue") == (64, 64, 0)
    assert server.next("established")["send_queue"] == 16
    assert client.reads(64) == 64


def test_a_shared_cq_has_room_for_all_its_qps(transport):
    daemons(transport)
    server, address = listening(transport, "quiet; auto-accept; qp exposing")
    client = App(transport.a, "quiet; shared-cq; range send-queue 300 0; range recv-queue 200 0")
    # Past the 68th QP, where siw would fail one creation.
    client.do(f"start {address} 80")
    until(lambda: client.count()["live"] == 80)
    states = client.do("query").pending("state")
    cqs = {state["cq"]: state["cq_size"] for state in states}
    assert len(cqs) < 10
    for cq, size in cqs.items():
        assert 500 * sum(state["cq"] == cq for state in states) <= size


def test_atomics_are_granted_where_both_ends_have_them(roce):
    daemons(roce)
    server, address = listening(roce)
    client = App(roce.a, f"features 0 {ATOMICS}")
    assert client.connect(address)["features"] == "atomics"
    assert server.next("established")["qp_access"] & REMOTE_ATOMIC
    assert pick(client.do("add 5").next("add"), "completed fetched") == (5, 4)
    assert "atomics" in ctl(roce.a, "connections")[0]["features"]


def test_remote_access_follows_the_terms(roce):
    daemons(roce)
    server, address = listening(roce, f"qp exposing; features {ALL_FEATURES - ATOMICS} 0")
    client = App(roce.a)
    assert "atomics" not in client.connect(address)["features"]
    assert not server.next("established")["qp_access"] & REMOTE_ATOMIC
    assert client.do("add 1").next("add")["failed"] == 1

    refusal = client.do(f"features 0 {ATOMICS}").refusal(address)
    assert pick(refusal, "error side") == ("missing-feature", "remote")


def test_siw_has_no_atomics(iwarp):
    daemons(iwarp)
    server, address = listening(iwarp)
    client = App(iwarp.a)
    assert client.connect(address)["features"] == "send-invalidate,srq,fast-registration"
    for feature, name in (ATOMICS, "atomics"), (MEMORY_WINDOWS, "memory-windows"):
        refusal = client.do(f"features 0 {feature}").refusal(address)
        assert pick(refusal, "error side") == ("missing-feature", "local")
        assert name in refusal["message"]


def test_a_feature_is_never_assumed_of_a_plain_peer(roce):
    roce.a.daemon()
    refusal = App(roce.a, f"features 0 {ATOMICS}").refusal(plain_listening(roce)[1])
    assert refusal["error"] == "missing-feature" and "unknown" in refusal["message"]


def test_a_failed_completion_is_explained_from_its_valid_fields(transport):
    daemons(transport)
    server, address = listening(transport)
    client = App(transport.a, "range ord 1 0")
    client.connect(address)
    assert client.do("bad-read 3").next("bad-read")["failed"] == 3

    first, *flushed = client.pending("bad-completion")
    assert all(each["text"] == each["garbled"] for each in (first, *flushed))
    assert "work request 0 " in first["text"] and "ORD 1" in first["text"]
    assert "remote key" in first["text"]
    if not transport.is_iwarp:  # where all three are flushed
        assert all("earlier error: remote access error" in each["text"] for each in flushed)


@pytest.mark.limits(b=(4, 128))
def test_an_overrun_is_suggested_on_an_unverified_connection(mpa1):
    # The rule is wrong about the peer, and says nothing of its ORD.
    daemons(mpa1, a="rules = ({ trailer = false; peer_ird = 64; });")
    server, address = listening(mpa1)
    client = App(mpa1.a, "range ord 64 0")
    assert pick(client.connect(address), "ord verified") == (64, False)
    assert client.do("read 128").next("read")["failed"] > 0
    assert "overrun" in client.next("bad-completion")["text"]
