"""Write a hub's chunks to DIR/{id}, and confirm each once it is on disk."""

import argparse
import json
import os
import re
import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import zenoh

from batches import parse_taken
from connect import DEFAULT_ENDPOINT, connect

BATCH_CHUNKS = 64
DELIVERY_KEY = re.compile(r"slim/(?P<hub>[\w.-]+)/sync/chunks/(?P<id>[0-9a-f]{32})")


class Chunk(NamedTuple):
    hub: str
    id: str
    payload: bytes


def chunks_in(samples: Iterable[zenoh.Sample]) -> list[Chunk]:
    keys = ((DELIVERY_KEY.fullmatch(str(sample.key_expr)), sample) for sample in samples)
    return [Chunk(key["hub"], key["id"], sample.payload.to_bytes()) for key, sample in keys if key]


def pushed(session: zenoh.Session) -> Iterator[list[Chunk]]:
    """Yield the backlog and then each new chunk, for ever, in batches of what has arrived."""
    with session.declare_subscriber("slim/*/sync/**") as subscriber:
        session.put("slim/*/replay", b"", congestion_control=zenoh.CongestionControl.BLOCK)
        for first in subscriber:
            yield chunks_in([first, *islice(iter(subscriber.try_recv, None), BATCH_CHUNKS - 1)])


def pulled(session: zenoh.Session) -> Iterator[list[Chunk]]:
    """Yield pages until the hubs are empty. Each is confirmed, so the next starts from 0 too."""
    more = True
    while more:
        replies = session.get(
            f"slim/*/sync/chunks/*?limit={BATCH_CHUNKS}",
            consolidation=zenoh.ConsolidationMode.NONE,
        )
        page = [reply.ok for reply in replies if reply.ok is not None]
        ends = [sample for sample in page if str(sample.key_expr).endswith("/end")]
        if {hub_of(end) for end in ends} != {hub_of(sample) for sample in page} or not ends:
            raise ConnectionError("a pull was cut short, or no hub answered it")
        more = any(json.loads(end.payload.to_bytes())["more"] for end in ends)
        yield chunks_in(page)


def taken(session: zenoh.Session) -> Iterator[list[Chunk]]:
    """Yield chunks that no other worker has, for ever."""
    while True:
        answered = False
        for reply in session.get(
            f"slim/*/sync/take?limit={BATCH_CHUNKS};wait_ms=1000",
            consolidation=zenoh.ConsolidationMode.NONE,
        ):
            if reply.ok is not None:
                answered, hub = True, hub_of(reply.ok)
                yield [Chunk(hub, *chunk) for chunk in parse_taken(reply.ok.payload.to_bytes())]
        if not answered:
            print("no hub has answered a take: asking again", file=sys.stderr)
            time.sleep(1)


def hub_of(sample: zenoh.Sample) -> str:
    return str(sample.key_expr).split("/")[1]


def save(folder: Path, batch: list[Chunk]) -> dict[str, bytes]:
    """Make the chunks durable, and return their raw ids, end to end, for each hub."""
    ids: dict[str, bytes] = defaultdict(bytes)
    for chunk in batch:
        # A repeat must not truncate the copy that may have been confirmed already.
        partial = folder / f".{chunk.id}.{os.getpid()}.partial"
        with partial.open("wb") as file:
            file.write(chunk.payload)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(folder / chunk.id)
        ids[chunk.hub] += bytes.fromhex(chunk.id)
    sync_folder(folder)
    return ids


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--connect", default=DEFAULT_ENDPOINT, metavar="ENDPOINT")
    way = parser.add_mutually_exclusive_group()
    way.add_argument("--pull", action="store_true", help="read what is pending, then exit")
    way.add_argument("--shared", action="store_true", help="share the chunks with other workers")
    args = parser.parse_args()

    args.folder.mkdir(exist_ok=True)
    sync_folder(args.folder.resolve().parent)
    with connect(args.connect) as session:
        source = pulled if args.pull else taken if args.shared else pushed
        for batch in source(session):
            for hub, ids in save(args.folder, batch).items():
                # Unlike a put, a get is answered once the confirmation is durable.
                if not any(reply.ok for reply in session.get(f"slim/{hub}/consumed", payload=ids)):
                    print(f"{hub}: not confirmed, so these chunks come again", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        pass
    except (OSError, zenoh.ZError) as error:
        sys.exit(f"recv.py: {error}")
