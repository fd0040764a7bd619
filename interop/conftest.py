"""Fixtures: a hub that is yet to be started, and files of seeded random bytes."""

import os
import random

import pytest

from harness import Hub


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
