import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vap_edge.sources.ring import Audio, Loss, Problem, Ring

RATE = 100


def counting(start, count):
    column = np.arange(start, start + count, dtype=np.float32)
    return np.stack([column, -column], axis=1)


def next_of(ring, count):
    while (item := ring.read(count)) is None:
        ring.wait()
    return item


@given(st.lists(st.tuples(st.integers(1, 130), st.integers(1, 60)), max_size=30))
def test_every_sample_is_either_read_in_order_or_reported_lost(rounds):
    ring = Ring(RATE, 2, 1.0)
    written = position = 0
    for write, read in rounds:
        ring.write(counting(written, write), (written + write) / RATE)
        written += write
        item = ring.read(read)
        if isinstance(item, Loss):
            position += round(item.seconds * RATE)
        elif isinstance(item, Audio):
            assert np.array_equal(item.samples, counting(position, read))
            position += read
            assert item.captured == pytest.approx(position / RATE)
        else:
            assert written - position < read


def test_a_break_takes_the_unread_audio_with_it():
    ring = Ring(RATE, 2, 1.0)
    ring.write(counting(0, 50), 0.5)
    ring.lose(2.0, Problem("device_lost", "gone"))
    ring.write(counting(250, 10), 2.6)
    assert ring.read(10) == Loss(2.5, Problem("device_lost", "gone"))
    assert ring.read(10).samples[0, 0] == 250


def test_a_writer_that_waits_loses_nothing():
    ring = Ring(RATE, 2, 1.0)

    def write():
        for start in range(0, 7000, 70):
            ring.write(counting(start, 70), 0.0, wait=True)
        ring.close()

    threading.Thread(target=write, daemon=True).start()
    for start in range(0, 7000, 20):
        assert np.array_equal(next_of(ring, 20).samples, counting(start, 20))
    with pytest.raises(EOFError):
        next_of(ring, 20)
