"""Send each file as one chunk, again and again until a hub ACKs it. Nothing is encrypted."""

import argparse
import hashlib
import sys
import threading
import time
from itertools import islice
from pathlib import Path

import zenoh

from connect import DEFAULT_ENDPOINT, connect
from frames import FRAME_KEYS, Frame, parse_frame

BURST_CHUNKS = 32
RETRANSMIT_AFTER_S = 1.0
FRAME_LIFE_S = 15.0
PERMANENT_REFUSALS = ("too-large", "empty")


class Sender:
    """Holds the chunks that no hub has answered yet. Zenoh calls on_* from its own threads."""

    def __init__(self, files: dict[str, Path]) -> None:
        self.changed = threading.Condition()  # guards the three dictionaries
        self.unanswered = dict(files)
        self.refused: dict[Path, str] = {}
        self.frames: dict[str, tuple[float, Frame]] = {}

    def on_ack(self, sample: zenoh.Sample) -> None:
        with self.changed:
            self.unanswered.pop(str(sample.key_expr).rpartition("/")[2], None)
            self.changed.notify()

    def on_nack(self, sample: zenoh.Sample) -> None:
        chunk_id, reason = str(sample.key_expr).rpartition("/")[2], sample.payload.to_string()
        with self.changed:
            if reason in PERMANENT_REFUSALS and chunk_id in self.unanswered:
                self.refused[self.unanswered.pop(chunk_id)] = reason
                self.changed.notify()

    def on_frame(self, sample: zenoh.Sample) -> None:
        frame = parse_frame(sample.payload.to_bytes())
        if frame.level != "Normal":
            print(f"{frame.hub_id}: {frame.level}, {frame.disk_usage_pct}% used", file=sys.stderr)
        with self.changed:
            self.frames[frame.hub_id] = (time.monotonic() + FRAME_LIFE_S, frame)

    def pause_s(self) -> float | None:
        """Return the pause that the healthiest hub asks for, or None while all are Critical."""
        with self.changed:
            frames = [frame for lapse, frame in self.frames.values() if lapse > time.monotonic()]
        pauses = [frame.suggested_interval_ms for frame in frames if frame.level != "Critical"]
        return None if frames and not pauses else min(pauses, default=0) / 1000

    def send_burst(self, session: zenoh.Session) -> None:
        with self.changed:
            burst = dict(islice(self.unanswered.items(), BURST_CHUNKS))
        for chunk_id, path in burst.items():
            # A congested link drops the put and still reports success: only an ACK counts.
            session.put(
                f"slim/sync/chunks/{chunk_id}",
                path.read_bytes(),
                congestion_control=zenoh.CongestionControl.DROP,
            )
        with self.changed:
            self.changed.wait_for(lambda: not burst.keys() & self.unanswered, RETRANSMIT_AFTER_S)

    def run(self, session: zenoh.Session, timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        with (
            session.declare_subscriber("slim/sync/ack/*", self.on_ack),
            session.declare_subscriber("slim/sync/nack/*", self.on_nack),
            session.declare_subscriber(FRAME_KEYS, self.on_frame),
        ):
            while self.unanswered and time.monotonic() < deadline:
                pause_s = self.pause_s()
                time.sleep(0.1 if pause_s is None else pause_s)
                if pause_s is not None:
                    self.send_burst(session)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--connect", default=DEFAULT_ENDPOINT, metavar="ENDPOINT")
    parser.add_argument("--timeout", default=60, type=float, metavar="SECONDS")
    args = parser.parse_args()

    # A real sender encrypts first, and derives the id with a keyed hash that the hub cannot guess.
    files = {hashlib.sha256(path.read_bytes()).hexdigest()[:32]: path for path in args.files}
    sender = Sender(files)
    with connect(args.connect) as session:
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
