"""What is prepared ahead of time never changes a connect's result, and does not outstay its use."""

import pytest

from support import App, cm_ids, ctl, daemons, listening, pick, until

TERMS = "ird ord qp_ird qp_ord qp_state"
SERVER = "qp exposing; auto-accept; warm 2"


def prepared(host):
    return ctl(host, "status")["prepared"]


def warm_connect(client, address):
    """On iWARP a counter-offer may replace the prepared QP, but the first try is made with it."""
    client.do(f"prepare {address} 2")
    assert not client.pending("error")
    outcome = client.connect(address)
    assert outcome["warm"] or outcome["tries"] == 2
    return outcome


def reload(host, daemon, config):
    host.write(daemon.config_path, config)
    host.run("irdordctl", "reload", check=True)


def test_the_terms_follow_a_reload_and_a_restart_at_either_end(transport):
    a, b = transport.a, transport.b
    ours, theirs = daemons(transport)
    server, address = listening(transport, SERVER)
    client = App(a, "qp exposing")
    assert pick(warm_connect(client, address), TERMS) == (16, 16, 16, 16, "RTS")
    assert server.next("established")["warm"]

    def agrees(ird, ord_):
        assert pick(warm_connect(client, address), TERMS) == (ird, ord_, ird, ord_, "RTS")
        assert pick(server.next("established"), TERMS) == (ord_, ird, ord_, ird, "RTS")

    # The type of service is fixed when the route is resolved, so an old id would show.
    until(lambda: prepared(a) == 2)
    reload(a, ours, "rules = ({ max_ird = 8; tos = 32; });")
    reload(b, theirs, "limits = { max_ird = 4; };")
    agrees(8, 4)
    if not transport.is_iwarp:
        assert server.do("query").pending("state")[-1]["qp_tos"] == 32

    theirs.kill()
    b.daemon("limits = { max_ird = 2; };")
    until(lambda: ctl(b, "listeners"))
    agrees(8, 2)

    ours.kill()
    a.daemon("limits = { max_ird = 1; };")
    until(lambda: prepared(a) == 2)
    agrees(1, 2)
    assert pick(warm_connect(client, address), "warm tries") == (True, 1)
    assert client.reads(16) == 32


def test_the_source_follows_a_change_of_route_and_of_address(transport):
    a, other = transport.a, transport.addr_a + "1"
    daemons(transport, b=f'rules = ({{ peer = "{other}"; max_ord = 4; }});')
    server, address = listening(transport, SERVER)
    client = App(a, "qp exposing")
    a.cleanup.callback(a.run, "ip", "address", "del", f"{other}/32", "dev", transport.netdev)
    a.sh(f"ip address add {other}/32 dev {transport.netdev}")
    client.do(f"prepare {address} 2")

    for change, source, ird in (
            (f"route add {transport.addr_b} dev {transport.netdev} src {other}", other, 4),
            (f"address del {other}/32 dev {transport.netdev}", transport.addr_a, 16)):
        a.sh(f"ip {change}")
        assert pick(client.connect(address), "ird qp_ird") == (ird, ird)
        assert server.next("established")["peer"].startswith(f"{source}:")
        assert pick(warm_connect(client, address), "ird warm") == (ird, True)
        server.next("established")
        client.do("close")
        until(lambda: cm_ids(a) == prepared(a) == 2)


def test_what_is_prepared_is_counted_bounded_and_dropped(transport):
    a, b = transport.a, transport.b
    daemons(transport, a="limits = { max_prepared_per_user = 5; };")
    server, address = listening(transport, SERVER)
    client = App(a, f"qp own; prepare {address} 4")
    assert (prepared(a), cm_ids(a), client.count()["qps_made"]) == (4, 4, 4)
    assert not ctl(a, "connections") and not server.pending("established")
    # Only on iWARP does the daemon hold a listener's spare QPs.
    until(lambda: prepared(b) == (2 if transport.is_iwarp else 0))

    assert client.do(f"prepare {address} 4097").next("error")["error"] == "invalid"
    assert client.do(f"prepare {address} 6").next("error")["error"] == "overloaded"
    assert prepared(a) == 5
    for count in 1, 0:
        client.do(f"prepare {address} {count}")
        until(lambda: prepared(a) == cm_ids(a) == count)
    made, destroyed = pick(client.count(), "qps_made qps_destroyed")
    assert made == destroyed

    client.do(f"prepare {address} 3").process.signal(9)
    server.do("unlisten")
    until(lambda: (prepared(a), cm_ids(a), prepared(b)) == (0, 0, 0))


def test_an_id_resolved_on_a_hunch_serves_the_next_connect_or_lapses(roce):
    daemons(roce)
    _, address = listening(roce)
    client = App(roce.a, "qp own")
    probe = "rdma resource show cm_id | sed -n 's/.*ROUTE_RESOLVED.*src-addr \\([^ ]*\\).*/\\1/p'"

    def used_the_id():
        client.do(f"connect {address}; connect {address}")
        spare = roce.a.sh(probe).out.strip()
        client.connect(address)
        return spare and spare in roce.a.sh("rdma resource show cm_id | grep CONNECT").out

    client.connect(address)
    assert prepared(roce.a) == 0
    until(used_the_id)
    assert {pick(each, "ird ord warm") for each in client.pending("established")} == {
        (16, 16, False)}
    count = client.count()
    assert pick(ctl(roce.a, "status"), "initiated warm_connects") == (count["established"], 0)
    until(lambda: cm_ids(roce.a) == count["established"] and prepared(roce.a) == 0)


@pytest.mark.parametrize("limit, command", [("max_connections_per_user = 3", "connect {}"),
                                            ("max_prepared_per_user = 1", "prepare {} 1")])
def test_a_hunch_gives_way_at_a_limit(roce, limit, command):
    daemons(roce, a=f"limits = {{ {limit}; }};")
    _, address = listening(roce)
    first, second = App(roce.a), App(roce.a)

    def has_two_connections_and_a_hunch():
        first.do("close")
        until(lambda: cm_ids(roce.a) == prepared(roce.a))
        first.do(f"connect {address}; connect {address}")
        return cm_ids(roce.a) == 3

    until(has_two_connections_and_a_hunch)
    assert not second.do(command.format(address)).pending("failed", "error")


def test_a_qp_made_on_a_wrong_guess_is_made_again(transport):
    daemon, _ = daemons(transport, "defaults = { ord = 2; };", "defaults = { ird = 64; };")
    # To one port twice, there would be a hunch instead.
    addresses = [listening(transport)[1] for _ in range(3)]
    client = App(transport.a, "qp own; range send-queue 1 0")

    def connect(address):
        made = client.count()["qps_made"]
        outcome = client.connect(address)
        wasted = client.count()["qps_made"] - made - outcome["tries"]
        return outcome["ord"], outcome["qp_send_queue"] >= outcome["ord"], wasted

    assert connect(addresses[0]) == connect(addresses[1]) == (2, True, 0)
    reload(transport.a, daemon, "defaults = { ord = 64; };")
    assert connect(addresses[2]) == (64, True, 1)
    assert connect(addresses[0]) == (64, True, 0)


def test_a_connect_on_a_guess_can_end_in_any_way_before_it_has_a_route(transport):
    daemons(transport)
    _, address = listening(transport)
    client = App(transport.a, "qp own")
    client.connect(address)
    client.do("close")
    until(lambda: cm_ids(transport.a) == 0)
    neighbour = f"{transport.addr_b} dev {transport.netdev}"
    mac = transport.b.read(f"/sys/class/net/{transport.netdev}/address").strip()
    transport.a.cleanup.callback(transport.a.sh, f"ip neighbour replace {neighbour} lladdr {mac}")

    def has_no_qps():
        return client.count()["qps_made"] == client.count()["qps_destroyed"]

    with transport.down(transport.b):
        transport.a.sh(f"ip neighbour delete {neighbour}")
        client.do(f"timeout 60000; start {transport.addr_b}:1 1")
        assert not has_no_qps()
        client.do("close")
        until(has_no_qps, timeout=30)
        refusal = client.do("timeout 500").refusal(f"{transport.addr_b}:2")
        assert pick(refusal, "error stage") == ("timed-out", "address") and has_no_qps()

        client.do(f"timeout 600000; start {transport.addr_b}:3 1")
        transport.remove_device(transport.a)  # waits for the app's descriptor
        assert client.next("failed")["error"] == "device-removed" and has_no_qps()


@pytest.mark.parametrize("program", ["bench_rdmacm", "bench_irdord"])
def test_the_benchmark_programs_run(roce, program):
    daemons(roce)
    where = roce.addr_b, roce.port(), "--warm", 2
    # They leave their memory to the exit.
    env = {"ASAN_OPTIONS": "detect_leaks=0"}
    roce.b.spawn(program, "serve", *where, env=env).expect("listening")
    times = roce.a.run(program, "connect", *where, "--rounds", 2, "--burst", 3, "--reads", 20,
                       env=env, check=True).json()
    assert len(times) == 2 and min(times) > 0
