"""The threaded uses that irdord.h permits are clean under ThreadSanitizer.

tests/faults/threads.c is built with the library's sources. A report fails the test in any case.
"""

import pytest


@pytest.mark.parametrize("use", ["separate", "handed", "cancel"])
def test_a_permitted_use_has_no_race(transport, use):
    transport.a.daemon()
    result = transport.a.run("threads", use, transport.addr_a, transport.silent, timeout=300)
    assert result.status == 0, result.err


def test_a_forbidden_use_is_reported(roce):
    roce.a.daemon()
    assert roce.a.run("threads", "forbidden", roce.addr_a, roce.silent).status != 0
    [report] = roce.a.take_faults()
    assert "data race" in report and "irdord_fd" in report
