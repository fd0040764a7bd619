"""The keys that the examples leave out, spoken by Zenoh's Python client."""

import json
import struct
import time

import pytest
import zenoh

from batches import new_token, pack_batch, parse_receipt
from frames import Frame, parse_frame
from harness import HUB_ID, wait_for

IDS = [f"{number:032x}" for number in range(0xA0, 0xA5)]


def get(hub, selector, **options):
    return list(hub.session.get(selector, consolidation=zenoh.ConsolidationMode.NONE, **options))


def store(hub):
    for chunk_id in IDS:
        (reply,) = get(hub, f"slim/{HUB_ID}/in/{chunk_id}", payload=f"chunk {chunk_id}")
        assert reply.ok.payload.to_string() == "OK"


def test_the_middle_of_a_shared_key_is_dropped_and_the_ack_names_the_hub(hub):
    hub.start()
    with hub.session.declare_subscriber("slim/sync/ack/*") as acks:
        hub.session.put(f"slim/sync/chunks/laptop/photos/{IDS[0].upper()}", b"chunk")
        ack = wait_for("the ACK", acks.try_recv)
    assert str(ack.key_expr) == f"slim/sync/ack/{IDS[0]}"
    assert (ack.payload.to_string(), ack.attachment.to_string()) == ("OK", HUB_ID)
    (reply,) = get(hub, f"slim/{HUB_ID}/sync/chunks/{IDS[0]}")
    assert reply.ok.payload.to_bytes() == b"chunk"


def test_a_pull_pages_by_the_seq_in_its_attachments(hub):
    hub.start()
    began_ns = time.time_ns()
    store(hub)
    after, pulled = 0, []
    for count, more in [(3, True), (2, False)]:
        *chunks, end = get(hub, f"slim/{HUB_ID}/sync/chunks/*?after={after};limit=3")
        assert json.loads(end.ok.payload.to_bytes()) == {
            "ring_id": hub.status()["ring_id"],
            "count": count,
            "more": more,
        }
        for chunk in chunks:
            seq, arrival_ns = struct.unpack(">Qq", chunk.ok.attachment.to_bytes())
            assert seq > after
            assert arrival_ns == pytest.approx(began_ns, abs=600e9)
            after = seq
            pulled.append(chunk.ok.payload.to_string())
    assert pulled == [f"chunk {chunk_id}" for chunk_id in IDS]


def test_confirmations_by_get_and_by_put(hub):
    hub.start()
    store(hub)
    key = f"slim/{HUB_ID}/consumed"
    (ragged,) = get(hub, key, payload=bytes.fromhex(IDS[0]) + b"x")
    assert "17" in ragged.err.payload.to_string()
    (reply,) = get(hub, key, payload=bytes.fromhex(IDS[0] + IDS[1] + "ff" * 16))
    assert json.loads(reply.ok.payload.to_bytes()) == {"confirmed": 2, "unknown": 1}
    hub.session.put(key, bytes.fromhex("".join(IDS[2:])))
    wait_for("an empty hub", lambda: hub.status()["pending_chunks"] == 0)


def test_pending_and_both_drops(hub):
    hub.start()
    store(hub)

    def ask(key, payload=b""):
        (reply,) = get(hub, f"slim/{HUB_ID}/{key}", payload=payload)
        return json.loads(reply.ok.payload.to_bytes())

    page = ask("sync/pending")
    assert [chunk["id"] for chunk in page["chunks"]] == IDS
    by_id = b"drop ids" + bytes.fromhex(IDS[1] + "ff" * 16)
    assert ask("consumed", by_id) == {"dropped": 1, "unknown": ["ff" * 16]}
    through = b"drop through" + struct.pack(
        ">16sQ", bytes.fromhex(page["ring_id"]), page["last_seq"]
    )
    assert ask("consumed", through) == {"dropped": 4, "unknown": []}
    assert ask("sync/pending")["chunks"] == []


def test_a_ragged_batch_is_answered_with_the_reason(hub):
    hub.start()
    token = new_token()
    with hub.session.declare_subscriber(f"slim/sync/ack/{token}") as receipts:
        hub.session.put(f"slim/{HUB_ID}/in/batch/{token}", pack_batch({IDS[0]: b"chunk"})[:-1])
        receipt = wait_for("the receipt", receipts.try_recv)
    with pytest.raises(ValueError, match="refused: malformed"):
        parse_receipt(receipt.payload.to_bytes())


def test_postcard_varints_span_bytes():
    payload = b"\x05hub-a\x53\x01\xc8\x01"
    assert parse_frame(payload) == Frame("hub-a", 83, "Warning", 200)
    with pytest.raises(ValueError, match="cut short"):
        parse_frame(payload[:-1])
