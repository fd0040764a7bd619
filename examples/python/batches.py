"""The bytes of batches, receipts and the answers to takes. Numbers are big-endian."""

import secrets
import struct
from collections.abc import Iterator

COUNT = struct.Struct(">I")
SENT = struct.Struct(">16sI")  # id, length
ANSWERED = struct.Struct(">16sB")  # id, outcome
TAKEN = struct.Struct(">16sQqI")  # id, seq, arrival, length
OUTCOMES = dict(enumerate(("OK", "full", "busy", "io", "too-large", "empty")))


def new_token() -> str:
    """Name the key of one sender's receipts. The letter keeps a receipt from passing for an ACK."""
    return "r" + secrets.token_hex(16)


def pack_batch(chunks: dict[str, bytes]) -> bytes:
    entries = (SENT.pack(bytes.fromhex(name), len(data)) + data for name, data in chunks.items())
    return COUNT.pack(len(chunks)) + b"".join(entries)


def parse_receipt(payload: bytes) -> dict[str, str]:
    """Return the outcome for each id, or raise ValueError if the batch was refused whole."""
    (count,) = COUNT.unpack_from(payload)
    if count == 0:
        raise ValueError(f"the batch was refused: {payload[COUNT.size :].decode()}")
    entries = ANSWERED.iter_unpack(payload[COUNT.size :])
    return {raw_id.hex(): OUTCOMES.get(outcome, "busy") for raw_id, outcome in entries}


def parse_taken(payload: bytes) -> Iterator[tuple[str, bytes]]:
    """Yield the id and the bytes of each chunk."""
    (count,) = COUNT.unpack_from(payload)
    end = COUNT.size
    for _ in range(count):
        raw_id, _seq, _arrival_ns, length = TAKEN.unpack_from(payload, end)
        end += TAKEN.size + length
        yield raw_id.hex(), payload[end - length : end]
