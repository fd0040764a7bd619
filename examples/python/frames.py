"""Read the backpressure frames by which a hub tells senders its level."""

import io
import json
from typing import NamedTuple

FRAME_KEYS = "slim/hub/backpressure/*"
LEVELS = ("Normal", "Warning", "Critical")


class Frame(NamedTuple):
    hub_id: str
    disk_usage_pct: int
    level: str
    suggested_interval_ms: int


def parse_frame(payload: bytes) -> Frame:
    """Decode JSON or postcard. Postcard starts with a length of at most 64, never "{"."""
    if payload.startswith(b"{"):
        fields = json.loads(payload)
        return Frame(*(fields[name] for name in Frame._fields))
    stream = io.BytesIO(payload)
    hub_id = stream.read(read_varint(stream)).decode()
    return Frame(hub_id, read_varint(stream), LEVELS[read_varint(stream)], read_varint(stream))


def read_varint(stream: io.BytesIO) -> int:
    """Read seven bits a byte, lowest first, up to a byte whose top bit is clear."""
    value = shift = 0
    while byte := stream.read(1):
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
        shift += 7
    raise ValueError("the frame is cut short")
