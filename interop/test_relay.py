"""slimrelay between a publisher and a subscriber that know nothing of slimhub."""

import json
import random
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import zenoh

from harness import PATIENCE_S, PROGRAM, ROOT, free_endpoint, wait_for

# `make interop` builds the full edition's relay, and `make static` puts one beside its hub.
BESIDE_HUB = Path(PROGRAM).with_name("slimrelay")
RELAY = BESIDE_HUB if BESIDE_HUB.exists() else ROOT / "bin" / "slimrelay"
# slimSync's keys, and the size of its largest frames.
BATCHES = "slim/sync/batches"
SEGMENTS = "slim/sync/segments/*"
FRAME_BYTES = 1_153_434


def listen(endpoint):
    config = zenoh.Config()
    config.insert_json5("listen/endpoints", json.dumps([endpoint]))
    config.insert_json5("scouting/multicast/enabled", "false")
    config.insert_json5("scouting/gossip/enabled", "false")
    return zenoh.open(config)


def stop(process):
    process.send_signal(signal.SIGTERM)
    assert process.wait(PATIENCE_S) == 0


def test_frames_cross_an_outage_of_the_far_side(hub, tmp_path):
    hub.start("--capacity=64MiB", "--on-full=reject")
    key, near, far = tmp_path / "key", free_endpoint(), free_endpoint()
    subprocess.run([RELAY, "keygen", key], check=True)
    generator = random.Random(1)
    sent, heard = [], []

    with ExitStack() as cleanup:

        def relay(*arguments):
            process = subprocess.Popen([RELAY, "--key", key, "--connect", hub.endpoint, *arguments])
            cleanup.callback(process.wait)
            cleanup.callback(process.kill)
            return process

        def start_receiver():
            keys = ["--publish", BATCHES, "--publish", SEGMENTS]
            return relay("recv", *keys, "--local-connect", far, "--state", tmp_path / "state")

        def hear(sample):
            note = sample.attachment.to_bytes() if sample.attachment else b""
            heard.append((str(sample.key_expr), sample.payload.to_bytes(), note))

        def start_subscriber():
            session = cleanup.enter_context(listen(far))
            for keys in (BATCHES, SEGMENTS):
                session.declare_subscriber(keys, zenoh.handlers.Callback(hear, indirect=False))
            return session

        def publish(segments):
            for _ in range(segments):
                number = len(sent)
                frame = (BATCHES, generator.randbytes(FRAME_BYTES), b"frame %d" % number)
                for name, payload, note in (frame, (f"slim/sync/segments/{number}", b"seal", b"")):
                    block = zenoh.CongestionControl.BLOCK
                    publisher.put(name, payload, attachment=note or None, congestion_control=block)
                    sent.append((name, payload, note))

        publisher = cleanup.enter_context(listen(near))
        keys = ["--subscribe", BATCHES, "--subscribe", SEGMENTS]
        sender = relay("send", *keys, "--local-connect", near)
        probe = publisher.declare_publisher("slim/sync/segments/0")
        wait_for("the relay to subscribe", lambda: probe.matching_status.matching)
        subscriber, receiver = start_subscriber(), start_receiver()
        publish(3)
        wait_for("the first frames", lambda: len(heard) >= len(sent))

        stop(receiver)
        subscriber.close()
        publish(12)
        wait_for("the hub to hold them", lambda: hub.status()["pending_bytes"] > 12 * FRAME_BYTES)

        receiver = start_receiver()
        start_subscriber()
        publish(3)
        wait_for("all the frames", lambda: len(heard) >= len(sent))
        stop(sender)
        wait_for("the hub to be drained", lambda: hub.status()["pending_chunks"] == 0)
        stop(receiver)

    assert [(name, note) for name, _, note in heard] == [(name, note) for name, _, note in sent]
    assert sum(got != wanted for got, wanted in zip(heard, sent, strict=True)) == 0
