"""The fault that irdord exists for: with plain librdmacm, 16/16 against a device that serves 4."""

import errno

import pytest

pytestmark = pytest.mark.limits(b=(4, 128))

CONSUMER_REJECT = 28


def meet(link, *answer):
    """Returns the client's and the server's events, by name."""
    address = f"{link.addr_b}:{link.port()}"
    server = link.b.spawn("plain", "listen", address, *answer)
    server.expect("listening")
    client = link.a.run("plain", "connect", address, "--ird", 16, "--ord", 16, "--reads", 64)
    assert client.status == 1
    return [{event["event"]: event for event in result.json_lines()}
            for result in (client, server.wait())]


def test_roce_gives_a_bare_reject(roce):
    client, server = meet(roce)
    assert server["failed"] == {"event": "failed", "call": "rdma_accept", "errno": "EINVAL"}
    assert client["rejected"]["status"] == CONSUMER_REJECT
    assert not any(bytes.fromhex(client["rejected"]["data"]))


@pytest.mark.parametrize("answer", ["--ird 4 --ord 4", "--null-param"])
def test_mpa2_gives_a_reset(iwarp, answer):
    client, server = meet(iwarp, *answer.split())
    assert server["failed"] == {"event": "failed", "call": "rdma_accept", "errno": "ENOMEM"}
    [ending] = client.values()
    assert (ending["status"], ending["data"]) == (-errno.ECONNRESET, "")


def test_mpa1_connects_and_dies_in_the_burst(mpa1):
    client, server = meet(mpa1, "--ird", 4, "--ord", 4)
    assert (client["established"]["qp_ord"], server["established"]["qp_ird"]) == (16, 4)
    assert client["reads"]["completed"] < 64


def test_mpa1_with_null_parameters_dies_at_the_first_read(mpa1):
    client, server = meet(mpa1, "--null-param")
    assert server["established"]["qp_ird"] == 0
    assert client["reads"]["completed"] == 0
