"""The configuration decides what real connections get."""

from typing import Any

import pytest

from lab import Host, tshark
from support import (App, address_on_b, ctl, daemons, listening, next_event, pick, plain_listening,
                     until)

REFUSAL = "error side limit limit_value retryable"


def device(host: Host, name: str) -> Any:
    return next(row for row in ctl(host, "status")["devices"] if row["name"] == name)


def pool_of(size: int) -> str:
    return f'devices = ( {{ name = "*"; ird_pool = {size}; }} );'


def test_a_small_pool_is_shared_and_then_refuses_by_name(transport):
    daemons(transport, b=pool_of(16))
    server, address = listening(transport)
    client = App(transport.a, "qp exposing; range ord 16 0")

    assert [client.connect(address)["ord"] for _ in range(6)] == [8, 4, 1, 1, 1, 1]
    assert [server.next("established")["qp_ird"] for _ in range(6)] == [8, 4, 1, 1, 1, 1]
    assert pick(client.refusal(address), REFUSAL) == ("unsatisfiable", "remote", "pool", 16, True)
    assert client.reads(16) == 6 * 16

    client.do("close")
    until(lambda: server.count()["ended"] == 6)
    assert client.connect(address)["ord"] == 8


def test_connects_racing_in_both_roles_never_overdraw_a_pool(transport):
    pool, each = 256, 120
    daemons(transport, b=pool_of(pool))
    on_a, on_b = f"{transport.addr_a}:{transport.port()}", address_on_b(transport)
    script = ("shared-cq; auto-accept; timeout 80000; range send-queue 16 0; range recv-queue 1 0;"
              "range ird 16 1; range ord 16 1; listen")
    a, b = App(transport.a, f"{script} {on_a}"), App(transport.b, f"{script} {on_b}")

    a.process.send(f"start {on_b} {each}")
    b.process.send(f"start {on_a} {each}")
    a.next("done"), b.next("done")

    def is_settled() -> bool:
        ours, theirs = a.count(), b.count()
        return bool(ours["live"] == theirs["live"] == 2 * each - ours["failed"] - theirs["failed"])

    until(is_settled)
    held = [event["qp_ird"] for event in b.pending("established")]
    assert len(held) >= pool // 16
    assert device(transport.b, transport.device)["ird_charged"] == sum(held) <= pool
    assert {pick(event, "error limit retryable") for event in a.pending("failed")
            + b.pending("failed")} <= {("unsatisfiable", "pool", True), ("busy", "none", True)}
    assert a.pending("failed") or b.pending("failed")

    b.do("quiet; close")
    until(lambda: pick(device(transport.b, transport.device), "ird_charged connections") == (0, 0))


def test_a_rules_totals_span_connections_and_are_refunded(transport):
    quota, few = address_on_b(transport), address_on_b(transport)
    daemons(transport, b=f"""rules = (
        {{ name = "quota"; port = {quota.split(":")[1]}; ird_quota = 24; }},
        {{ name = "few"; port = {few.split(":")[1]}; max_connections = 2; }} );""")
    server = App(transport.b, f"listen {quota}; listen {few}")
    client = App(transport.a, "range ord 16 0")

    assert [client.connect(quota)["ord"] for _ in range(2)] == [16, 8]
    assert pick(client.refusal(quota), REFUSAL) == ("unsatisfiable", "remote", "quota", 24, True)
    assert [client.connect(few)["ord"] for _ in range(2)] == [16, 16]
    assert pick(client.refusal(few), "error side retryable") == ("connection-limit", "remote", True)
    assert pick(ctl(transport.b, "status"), "quotas connection_limits") == (
        [{"rule": "quota", "size": 24, "used": 24}], [{"rule": "few", "size": 2, "used": 2}])

    client.do("close")
    until(lambda: server.count()["ended"] == 4)
    assert (client.connect(quota)["ord"], client.connect(few)["ord"]) == (16, 16)


@pytest.mark.parametrize("role", ["initiator", "responder"])
def test_each_selector_picks_its_own_connections(pair, role):
    roce, iwarp = pair.link("roce"), pair.link("mpa2")
    usual, special = roce.port(), roce.port()
    key = "max_ord" if role == "initiator" else "max_ird"
    rules = f"""rules = (
        {{ device = "siw*"; {key} = 32; }},
        {{ peer = "192.0.2.0/24"; {key} = 16; }},
        {{ peer = "2001:db8:2::/64"; {key} = 8; }},
        {{ port = {special}; {key} = 4; }},
        {{ user = "alice"; {key} = 2; }},
        {{ peer = "203.0.113.0/24"; {key} = 1; }},
        {{ user = "bob"; port = {special}; {key} = 1; }} );"""
    daemons(roce, **{"a" if role == "initiator" else "b": rules})
    wants, alices = "range ird 64 0; range ord 64 0", address_on_b(roce)
    App(pair.b, f"{wants}; listen [::]:{usual}; listen {roce.addr_b}:{special}")
    App(pair.b, f"{wants}; listen {alices}", user="alice")
    client = App(pair.a, wants)

    assert [pick(client.connect(address), "qp_ird qp_ord") for address in (
        f"[{roce.addr6_b}]:{usual}", f"{iwarp.addr_b}:{usual}", f"{roce.addr_b}:{usual}",
        f"[{iwarp.addr6_b}]:{usual}", f"{roce.addr_b}:{special}",
    )] == [(64, 64), (64, 32), (64, 16), (64, 8), (64, 4)]
    assert App(pair.a, wants, user="alice").connect(alices)["qp_ord"] == 2


def test_transport_settings_reach_both_qps_and_the_wire(roce):
    daemons(roce,
            a="rules = ({ tos = 104; ack_timeout = 18; retry_count = 5; rnr_retry_count = 4; });",
            b="rules = ({ tos = 32; ack_timeout = 19; retry_count = 3; rnr_retry_count = 2; });")
    server, address = listening(roce)
    tuning = "qp_tos qp_timeout qp_retry qp_rnr_retry"
    client = App(roce.a, "qp exposing")

    assert pick(client.connect(address), tuning) == (104, 18, 5, 4)
    assert pick(server.next("established"), tuning) == (32, 19, 3, 2)
    with roce.capture() as pcap:
        assert client.reads(4) == 4
    marks = tshark(pcap, "infiniband.bth.destqp != 1", "ip.src", "ip.dsfield.dscp")
    assert {tuple(mark) for mark in marks} == {(roce.addr_a, "26"), (roce.addr_b, "8")}


def test_a_rule_can_leave_the_trailer_out_and_state_a_plain_peers_depths(mpa1):
    server, address = plain_listening(mpa1, "--ird", 8, "--ord", 4, "--hold")
    mpa1.a.daemon(f"""rules = ( {{ peer = "{mpa1.addr_b}"; trailer = false;
                                   peer_ird = 8; peer_ord = 4; }} );""")

    ours = App(mpa1.a, "data c0ffee").connect(address)
    assert next_event(server, "connect_request")["data"] == "c0ffee"
    assert pick(ours, "ird ord qp_ord plain_peer verified") == (4, 8, 8, True, True)
