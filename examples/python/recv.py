"""Write a hub's chunks to DIR/{id}, and confirm each once it is on disk."""

import argparse
import json
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import zenoh

from connect import DEFAULT_ENDPOINT, connect

BATCH_CHUNKS = 64
DELIVERY_KEY = re.compile(r"slim/(?P<hub>[\w.-]+)/sync/chunks/(?P<id>[0-9a-f]{32})")


def pushed(session: zenoh.Session) -> Iterator[list[zenoh.Sample]]:
    """Yield the backlog and then each new chunk, for ever, in batches of what has arrived."""
    with session.declare_subscriber("slim/*/sync/**") as subscriber:
        session.put("slim/*/replay", b"", congestion_control=zenoh.CongestionControl.BLOCK)
        for first in subscriber:
            yield [first, *islice(iter(subscriber.try_recv, None), BATCH_CHUNKS - 1)]


def pulled(session: zenoh.Session) -> Iterator[list[zenoh.Sample]]:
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
        yield page


def hub_of(sample: zenoh.Sample) -> str:
    return str(sample.key_expr).split("/")[1]


def save(folder: Path, batch: list[zenoh.Sample]) -> dict[str, bytes]:
    """Make the chunks durable, and return their raw ids, end to end, for each hub."""
    ids: dict[str, bytes] = defaultdict(bytes)
    for sample in batch:
        if key := DELIVERY_KEY.fullmatch(str(sample.key_expr)):
            # A repeat must not truncate the copy that may have been confirmed already.
            partial = folder / f".{key['id']}.partial"
            with partial.open("wb") as file:
                file.write(sample.payload.to_bytes())
                file.flush()
                os.fsync(file.fileno())
            partial.replace(folder / key["id"])
            ids[key["hub"]] += bytes.fromhex(key["id"])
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
    parser.add_argument("--pull", action="store_true", help="take what is pending, then exit")
    args = parser.parse_args()

    args.folder.mkdir(exist_ok=True)
    sync_folder(args.folder.resolve().parent)
    with connect(args.connect) as session:
        for batch in pulled(session) if args.pull else pushed(session):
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
