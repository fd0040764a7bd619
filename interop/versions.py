"""Whichever Zenoh this Python has, against a hub: as its client, as its peer, and as its router.

`make check-zenoh-versions` runs this for each version. pytest collects it only by name.
"""

import hashlib
import json
import queue

import pytest
import zenoh

from harness import HUB_ID, PATIENCE_S, free_endpoint, wait_for

BLOCK = zenoh.CongestionControl.BLOCK
NONE = zenoh.ConsolidationMode.NONE


@pytest.fixture
def open_session():
    sessions = []

    def open_one(mode, connect=(), listen=()):
        config = zenoh.Config()
        for key, value in {
            "mode": mode,
            "connect/endpoints": list(connect),
            "listen/endpoints": list(listen),
            "scouting/multicast/enabled": False,
            "scouting/gossip/enabled": False,
        }.items():
            config.insert_json5(key, json.dumps(value))
        sessions.append(zenoh.open(config))
        return sessions[-1]

    yield open_one
    for session in reversed(sessions):
        session.close()


def listen(session, key):
    heard = queue.Queue()
    session.declare_subscriber(key, lambda s: heard.put((str(s.key_expr), s.payload.to_bytes())))
    return heard


def get(session, selector, **options):
    replies = session.get(selector, consolidation=NONE, timeout=PATIENCE_S, **options)
    return [reply.result.payload.to_bytes() for reply in replies]


def chunk(name, size):
    return hashlib.md5(name.encode()).hexdigest(), hashlib.shake_128(name.encode()).digest(size)


def do_the_contract(session, name, pull_controls):
    """Send in each way, fetch, pull, be delivered to and confirm."""
    acks = listen(session, "slim/sync/ack/*")
    wait_for("the hub's status", lambda: get(session, "slim/*/status"))
    chunks = dict(chunk(f"{name} {size}", size) for size in (1, 70_000, 128 << 10))
    shared, published, asked = chunks

    session.put(f"slim/sync/chunks/{shared}", chunks[shared], congestion_control=BLOCK)
    assert acks.get(timeout=PATIENCE_S) == (f"slim/sync/ack/{shared}", b"OK")
    # A declared publisher sends nothing until it has heard of a subscriber.
    key = f"slim/{HUB_ID}/in/{published}"
    with session.declare_publisher(key, congestion_control=BLOCK) as publisher:
        wait_for("the publisher to match", lambda: publisher.matching_status.matching)
        publisher.put(chunks[published])
        assert acks.get(timeout=PATIENCE_S) == (f"slim/sync/ack/{published}", b"OK")
    assert get(session, f"slim/{HUB_ID}/in/{asked}", payload=chunks[asked]) == [b"OK"]
    assert get(session, f"slim/{HUB_ID}/in/{'0' * 32}", payload=bytes(1 << 20)) == [b"too-large"]

    with session.declare_querier(f"slim/{HUB_ID}/status") as querier:
        wait_for("the querier to match", lambda: querier.matching_status.matching)
        (status,) = querier.get()
        assert json.loads(status.ok.payload.to_bytes())["pending_chunks"] == len(chunks)
    assert get(session, f"slim/{HUB_ID}/sync/chunks/{asked}") == [chunks[asked]]
    for control in pull_controls:
        *pulled, end = get(session, f"slim/{HUB_ID}/sync/chunks/*", congestion_control=control)
        assert pulled == list(chunks.values())
        assert json.loads(end)["count"] == len(chunks)

    deliveries = listen(session, "slim/*/sync/**")
    session.put(f"slim/{HUB_ID}/replay", b"", congestion_control=BLOCK)
    due = {(f"slim/{HUB_ID}/sync/chunks/{id_}", payload) for id_, payload in chunks.items()}
    while due:
        due.discard(deliveries.get(timeout=PATIENCE_S))
    (answer,) = get(session, f"slim/{HUB_ID}/consumed", payload=bytes.fromhex("".join(chunks)))
    assert json.loads(answer) == {"confirmed": len(chunks), "unknown": 0}


def relay(near, far, key):
    heard = listen(far, key)
    far.declare_queryable(key, lambda query: query.reply(key, query.payload.to_bytes()[::-1]))
    payload = chunk(key, 100_000)[1]
    with near.declare_publisher(key, congestion_control=BLOCK) as publisher:
        wait_for("the publisher to match", lambda: publisher.matching_status.matching)
        publisher.put(payload)
        assert heard.get(timeout=PATIENCE_S) == (key, payload)
    assert wait_for("an answer", lambda: get(near, key, payload=payload)) == [payload[::-1]]


@pytest.mark.parametrize("hub_mode", ["peer", "router"])
@pytest.mark.parametrize("mode", ["client", "peer"])
def test_dialling_the_hub(hub, open_session, mode, hub_mode):
    hub.start(f"--mode={hub_mode}")
    session = open_session(mode, connect=[hub.endpoint])
    # From Zenoh 1.9 replies follow the asker's congestion control. The single file's never drop.
    do_the_contract(session, mode, [BLOCK, zenoh.CongestionControl.DROP])
    relay(session, hub.session, "to/a/client")
    relay(hub.session, session, "from/a/client")


@pytest.mark.parametrize("hub_mode", ["peer", "router"])
@pytest.mark.parametrize("mode", ["router", "peer"])
def test_being_dialled_by_the_hub_and_coming_back(hub, open_session, mode, hub_mode):
    endpoint = free_endpoint()
    hub.start(f"--mode={hub_mode}", f"--connect={endpoint}")
    for name in ("first", "second"):
        node = open_session(mode, listen=[endpoint])
        client = open_session("client", connect=[endpoint])
        do_the_contract(client, name, [BLOCK])  # under Drop, the node in between may drop replies
        relay(client, hub.session, f"{name}/in")
        relay(hub.session, client, f"{name}/out")
        client.close()
        node.close()
