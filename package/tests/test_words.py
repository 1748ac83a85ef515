"""The vector operations on words, against NumPy's."""

import os
import subprocess
import sys

import numpy as np

from ptde._compiled.intrinsics import count_ones
from ptde._compiled.jit import kernel
from ptde._compiled.packs import WIDTH
from ptde._compiled.words import lanes_above, look_up, picked, picks_of, store_words, words_at


@kernel
def keep_positive(entries, table, kept):
    end = 0
    for first in range(0, len(entries), WIDTH):
        upper, lower = look_up(entries, first, table)
        lanes = lanes_above(words_at(entries, first)[1], 0)
        picks = picks_of(lanes)
        store_words(kept, end, (picked(upper, picks), picked(lower * 3 + 1, picks)))
        end += count_ones(lanes)
    return end


def test_every_choice_of_lanes():
    rng = np.random.default_rng(0)
    is_kept = (np.arange(2**WIDTH)[:, None] >> np.arange(WIDTH) & 1).ravel()
    keys, table = rng.integers(50, size=len(is_kept)), rng.integers(2**63, size=50)
    kept = np.empty(len(keys), np.int64)
    count = keep_positive(keys << 32 | is_kept, table, kept)
    chosen = table[keys[is_kept > 0]]
    expected = chosen >> 32 << 32 | (chosen % 2**32 * 3 + 1) % 2**32
    np.testing.assert_array_equal(kept[:count], expected)


def test_on_a_processor_without_avx2():
    """In a process of its own, as numba reads the setting once."""
    environment = {**os.environ, "NUMBA_CPU_NAME": "generic"}
    run = subprocess.run(
        [sys.executable, __file__], env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr


if __name__ == "__main__":
    test_every_choice_of_lanes()
