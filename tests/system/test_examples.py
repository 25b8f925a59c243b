"""The programs in examples/ run between unequal devices."""

import re
import struct

import pytest

from support import daemons, listening, until

pytestmark = pytest.mark.limits(b=(4, 128))


def serving(link, program, *arguments, user=None):
    server = link.b.spawn(program, f"{link.addr_b}:0", *arguments, user=user)
    return server, server.expect("listening on (.*)")[1]


def block_server(link):
    """It serves a file that ends in part of a block."""
    link.b.sh("head -c 1000003 /dev/urandom >/tmp/disk")
    return serving(link, "example-block-server", "/tmp/disk")


def assert_copies(link, address, connections):
    result = link.a.run("example-block-client", address, "/tmp/copy", connections, check=True)
    assert link.a.sh("cksum </tmp/copy").out == link.b.sh("cksum </tmp/disk").out
    return result.out


@pytest.mark.parametrize("program", ["example-server", "example-epoll-server"])
def test_the_client_reads_its_number_from_either_server(transport, program):
    daemons(transport)
    server, address = serving(transport, program)

    for visitor in (1, 2):
        result = transport.a.run("example-client", address, check=True)
        assert result.out == f"IRD 16, ORD 4\nyou are visitor {visitor}\n"
        server.expect(f"^{transport.addr_a}:[0-9]+: IRD 4, ORD 16$")
        server.expect("the peer disconnected")


def test_the_block_client_copies_a_file_at_the_agreed_depth(transport):
    daemons(transport)
    server, address = block_server(transport)

    assert "with up to 4 reads in flight" in assert_copies(transport, address, 1)
    assert "copied 1000003 bytes over 12 connections" in assert_copies(transport, address, 12)
    until(lambda: server.out.count("the peer disconnected") == 13)
    assert server.out.count("serving 4 reads at once") == 13
    server.signal(15)
    server.wait(check=True)


def test_the_block_client_explains_failed_reads_and_ends(transport):
    daemons(transport)
    unregistered = struct.pack("!QQI", 0x1000, 1 << 20, 0x1234)
    _, address = listening(transport, f"auto-accept; data {unregistered.hex()}")

    result = transport.a.run("example-block-client", address, "/tmp/copy", 1)
    assert (result.status, result.out) == (1, "")
    [complaint] = result.err.splitlines()
    # An iWARP peer ends the connection instead, and the flush or the end can be seen first.
    assert re.search("Flushed Error|the peer disconnected" if transport.is_iwarp
                     else r"\(IRD 0, ORD 4\): remote access error", complaint)


@pytest.mark.soak
def test_the_block_server_lets_go_of_a_removed_device_and_serves_on_its_return(roce):
    daemons(roce)
    server, address = block_server(roce)
    assert_copies(roce, address, 2)

    roce.remove_device(roce.b)
    roce.add_device(roce.b)
    until(lambda: roce.a.run("example-block-client", address, "/tmp/copy", 1).status == 0)
    assert_copies(roce, address, 2)
    server.signal(15)
    server.wait(check=True)


def test_an_unprivileged_user_connects_through_the_service(roce):
    roce.a.service()
    roce.b.daemon()
    _, address = serving(roce, "example-epoll-server", user="bob")

    result = roce.a.run("example-client", address, user="alice", check=True)
    assert result.out == "IRD 16, ORD 4\nyou are visitor 1\n"
