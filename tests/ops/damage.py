"""Seeded damage to the bytes of a file."""

import random

from tests.fuzzing import rounds


def damaged_copies(data, count):
    """Yield copies that are cut short, or have a few bytes changed."""
    rng = random.Random(len(data))
    for _ in rounds(count):
        copy = bytearray(data[: rng.randrange(1, len(data))] if rng.random() < 0.25 else data)
        for _ in range(rng.randrange(4)):
            copy[rng.randrange(len(copy))] = rng.choice([0, 1, 0x7F, 0x80, 0xFF, rng.randrange(256)])
        yield bytes(copy)
