"""The trailer, built from its specification rather than by the product."""

import zlib

REQUEST, REPLY, REFUSAL = 1, 2, 4
IB_SIZES = {REQUEST: 56, REPLY: 196, REFUSAL: 148}


def sealed(fields: bytes, kind: int, iwarp: bool, data: bytes = b"", version: int = 1) -> bytes:
    """The whole private data: the app's, on IB the padding, and the trailer."""
    tail = fields + bytes([len(data), version << 4 | kind])
    body = (data if iwarp else data.ljust(IB_SIZES[kind] - len(tail) - 4, b"\0")) + tail
    return body + zlib.crc32(body, int.from_bytes(b"IROD", "big")).to_bytes(4, "big")
