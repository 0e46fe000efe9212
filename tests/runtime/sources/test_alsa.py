"""Through real libasound, which reads its config once for each process: hence the child processes."""

import subprocess
import sys

import numpy as np
import pytest

from tests.support.devices import Microphone, raw_file_device
from vap_edge.sources.alsa import BUFFER_S

CAPTURE = """
import sys
import numpy
from vap_edge.sources.alsa import Capture, OverrunError, Stream
capture, blocks = Capture("mic", Stream(16000, int(sys.argv[1]), sys.argv[2]), 0.01), []
while sum(map(len, blocks)) < 1600:
    try:
        if (block := capture.read(1.0)) is not None:
            blocks.append(block)
    except OverrunError:
        blocks.clear()
print(*capture.stream, file=sys.stderr)
sys.stdout.buffer.write(numpy.concatenate(blocks)[:1600].tobytes())
"""
WORDS = np.random.default_rng(0).integers(-(2**15), 2**15, 3200).astype("<i4")
ENCODED = {
    "S16_LE": WORDS.astype("<i2"),
    "S24_3LE": (WORDS << 8).view(np.uint8).reshape(-1, 4)[:, :3],
    "S24_LE": WORDS << 8 & 0xFFFFFF,
    "S32_LE": WORDS << 16,
    "FLOAT_LE": (WORDS / 2**15).astype("<f4"),
}


def capture(env, channels, name):
    command = [sys.executable, "-c", CAPTURE, str(channels), name]
    result = subprocess.run(command, env=env, capture_output=True, timeout=120)
    return result.stderr.decode().strip(), np.frombuffer(result.stdout, np.float32)


@pytest.mark.parametrize("name", ENCODED)
def test_each_format_is_read_exactly(tmp_path, name):
    stream, samples = capture(raw_file_device(tmp_path, ENCODED[name].tobytes()), 2, name)
    assert stream == f"16000 2 {name}"
    assert np.array_equal(samples, WORDS / 2**15)


def test_a_device_that_refuses_what_we_ask_is_read_as_it_is(tmp_path):
    stream, samples = capture(Microphone(tmp_path).env, 1, "S32_LE")
    assert stream == "44100 2 S16_LE"
    assert np.array_equal(samples * 2**15, np.arange(1600).repeat(2))


LATE_READER = """
import time
from vap_edge.sources.alsa import Capture, OverrunError, Stream
capture, sizes = Capture("mic", Stream(44100, 2, "S16_LE"), {period_s}), []
while len(sizes) < 10:
    time.sleep(0.013)  # so that some of the next period has always come
    try:
        if (block := capture.read({timeout_s})) is not None:
            sizes.append(len(block))
    except OverrunError:
        pass
print(capture.period_frames, capture.buffer_frames, *sizes)
"""


def read_late(folder, **settings):
    command = [sys.executable, "-c", LATE_READER.format(**settings)]
    return map(int, subprocess.check_output(command, env=Microphone(folder).env).split())


@pytest.mark.parametrize("waits", [True, False])
def test_only_a_reader_that_never_waits_takes_part_of_a_period(tmp_path, waits):
    period, _, *sizes = read_late(tmp_path, period_s=0.02, timeout_s=int(waits))
    assert all(size % period == 0 for size in sizes) == waits


def test_a_device_with_shorter_periods_than_we_ask_still_gets_a_deep_buffer(tmp_path):
    period, buffer, *_ = read_late(tmp_path, period_s=0.25, timeout_s=0)
    assert period < 0.25 * Microphone.RATE / 2
    assert buffer == pytest.approx(BUFFER_S * Microphone.RATE, abs=period)
