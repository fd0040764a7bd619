"""Send each file as one chunk, again and again until a hub ACKs it. Nothing is encrypted."""

import argparse
import hashlib
import json
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import zenoh

from batches import COUNT, SENT, new_token, pack_batch, parse_receipt
from connect import DEFAULT_ENDPOINT, connect
from frames import FRAME_KEYS, Frame, parse_frame

BURST_CHUNKS = 32
RETRANSMIT_AFTER_S = 1.0
FRAME_VALID_S = 15.0
PERMANENT_REFUSALS = ("too-large", "empty")


class Sender:
    """Holds the chunks that no hub has answered yet. Zenoh calls on_* from its own threads."""

    def __init__(self, files: dict[str, Path]) -> None:
        self.changed = threading.Condition()  # guards the three dictionaries
        self.unanswered = dict(files)
        self.refused: dict[Path, str] = {}
        self.frames: dict[str, tuple[float, Frame]] = {}

    def on_ack(self, sample: zenoh.Sample) -> None:
        self.answered(str(sample.key_expr).rpartition("/")[2], "OK")

    def on_nack(self, sample: zenoh.Sample) -> None:
        self.answered(str(sample.key_expr).rpartition("/")[2], sample.payload.to_string())

    def answered(self, chunk_id: str, outcome: str) -> None:
        with self.changed:
            if chunk_id in self.unanswered and outcome in ("OK", *PERMANENT_REFUSALS):
                path = self.unanswered.pop(chunk_id)
                if outcome != "OK":
                    self.refused[path] = outcome
                self.changed.notify()

    def on_frame(self, sample: zenoh.Sample) -> None:
        frame = parse_frame(sample.payload.to_bytes())
        if frame.level != "Normal":
            print(f"{frame.hub_id}: {frame.level}, {frame.disk_usage_pct}% used", file=sys.stderr)
        with self.changed:
            self.frames[frame.hub_id] = (time.monotonic() + FRAME_VALID_S, frame)

    def pause_s(self) -> float | None:
        """Return the pause that the healthiest hub asks for, or None while all are Critical."""
        with self.changed:
            frames = [frame for until, frame in self.frames.values() if until > time.monotonic()]
        pauses = [frame.suggested_interval_ms for frame in frames if frame.level != "Critical"]
        return None if frames and not pauses else min(pauses, default=0) / 1000

    def subscriptions(self) -> dict[str, Callable[[zenoh.Sample], None]]:
        return {"slim/sync/ack/*": self.on_ack, "slim/sync/nack/*": self.on_nack}

    def put(self, session: zenoh.Session, burst: dict[str, Path]) -> set[str]:
        """Send the burst, or the start of it, and return the ids that went."""
        for chunk_id, path in burst.items():
            # A congested link drops the put and still reports success: only an ACK counts.
            session.put(
                f"slim/sync/chunks/{chunk_id}",
                path.read_bytes(),
                congestion_control=zenoh.CongestionControl.DROP,
            )
        return set(burst)

    def send_burst(self, session: zenoh.Session) -> None:
        with self.changed:
            burst = dict(islice(self.unanswered.items(), BURST_CHUNKS))
        sent = self.put(session, burst)
        with self.changed:
            self.changed.wait_for(lambda: sent.isdisjoint(self.unanswered), RETRANSMIT_AFTER_S)

    def run(self, session: zenoh.Session, timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        with ExitStack() as subscribers:
            for key, handler in (self.subscriptions() | {FRAME_KEYS: self.on_frame}).items():
                subscribers.enter_context(session.declare_subscriber(key, handler))
            while self.unanswered and time.monotonic() < deadline:
                pause_s = self.pause_s()
                time.sleep(0.1 if pause_s is None else pause_s)
                if pause_s is not None:
                    self.send_burst(session)


class BatchSender(Sender):
    """Sends each burst to one hub in one put, and hears no answers but its own."""

    def __init__(self, files: dict[str, Path], session: zenoh.Session, hub: str) -> None:
        super().__init__(files)
        replies = session.get(f"slim/{hub}/status")
        status = next((json.loads(r.ok.payload.to_bytes()) for r in replies if r.ok), None)
        if not status or not status.get("max_batch_bytes"):
            raise ConnectionError(f"{hub} does not answer, or takes no batches")
        self.hub, self.token = status["hub_id"], new_token()
        self.batch_bytes_max = status["max_batch_bytes"]
        for chunk_id, path in files.items():
            if path.stat().st_size > status["max_chunk_bytes"]:  # it may fit in no batch
                self.answered(chunk_id, "too-large")

    def subscriptions(self) -> dict[str, Callable[[zenoh.Sample], None]]:
        return {f"slim/sync/ack/{self.token}": self.on_receipt}

    def on_receipt(self, sample: zenoh.Sample) -> None:
        for chunk_id, outcome in parse_receipt(sample.payload.to_bytes()).items():
            self.answered(chunk_id, outcome)

    def put(self, session: zenoh.Session, burst: dict[str, Path]) -> set[str]:
        chunks, size = {}, COUNT.size
        for chunk_id, path in burst.items():
            size += SENT.size + path.stat().st_size
            if size > self.batch_bytes_max:
                break
            chunks[chunk_id] = path.read_bytes()
        if chunks:
            session.put(
                f"slim/{self.hub}/in/batch/{self.token}",
                pack_batch(chunks),
                congestion_control=zenoh.CongestionControl.BLOCK,
            )
        return set(chunks)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--connect", default=DEFAULT_ENDPOINT, metavar="ENDPOINT")
    parser.add_argument("--timeout", default=60, type=float, metavar="SECONDS")
    parser.add_argument("--hub", metavar="ID", help="send to this hub alone, in batches")
    args = parser.parse_args()

    # A real sender encrypts first, and derives the id with a keyed hash that the hub cannot guess.
    files = {hashlib.sha256(path.read_bytes()).hexdigest()[:32]: path for path in args.files}
    with connect(args.connect) as session:
        sender = BatchSender(files, session, args.hub) if args.hub else Sender(files)
        sender.run(session, args.timeout)

    failures = sender.refused | dict.fromkeys(sender.unanswered.values(), "no ACK in time")
    for path, reason in failures.items():
        print(f"{path}: {reason}", file=sys.stderr)
    print(f"{len(files) - len(failures)} of {len(files)} chunks ACKed")
    return 1 if failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (OSError, zenoh.ZError) as error:
        sys.exit(f"send.py: {error}")
