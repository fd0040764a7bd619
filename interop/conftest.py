"""Fixtures: a hub that is yet to be started, and files of seeded random bytes."""

import os
import random
import signal

import pytest

from harness import Hub

# A shell's background job starts with SIGINT ignored, and the examples would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def hub(tmp_path):
    hub = Hub(tmp_path / "ring")
    yield hub
    hub.close()


@pytest.fixture
def make_files(tmp_path):
    seed = int(os.environ.get("SEED", random.getrandbits(32)))
    print(f"SEED={seed}")
    generator = random.Random(seed)

    def make(sizes):
        paths = [tmp_path / f"file-{number}" for number in range(len(sizes))]
        for path, size in zip(paths, sizes, strict=True):
            path.write_bytes(generator.randbytes(size))
        return paths

    return make
