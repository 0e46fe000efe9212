"""Runs inside the guest that boot.py builds: captures from the kernel's sound drivers as a config says."""

import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from vap_edge import load_config
from vap_edge.sources.alsa import BUFFER_S, Stream
from vap_edge.sources.capture import DeviceSource, block_length_s
from vap_edge.sources.device import open_capture

WAKES = 100
LEVEL = 4096


def check_wakes(device, config):
    wanted = Stream(config.audio.sample_rate, config.audio.channels or 1, config.audio.format)
    with closing(open_capture(device, wanted, block_length_s(config))) as capture:
        assert capture.stream == wanted, capture.stream
        while capture.read(1.0) is None:
            pass
        began = time.monotonic()
        blocks = [capture.read(1.0) for _ in range(WAKES)]
        interval_ms = 1000 * (time.monotonic() - began) / WAKES
    sizes = {0 if block is None else len(block) for block in blocks}
    period_ms, buffer_ms = (
        1000 * n / wanted.sample_rate for n in (capture.period_frames, capture.buffer_frames)
    )
    print(
        f"  {device}: period {period_ms:g} ms, buffer {buffer_ms:g} ms, a wake-up every {interval_ms:.1f} ms"
    )
    # Through dsnoop, a read takes all that there is, which is a few frames more or less each time.
    slack = 0 if capture.keeps_period else capture.period_frames // 4
    assert all(abs(size - capture.period_frames) <= slack for size in sizes), sizes
    assert buffer_ms > 1000 * BUFFER_S - period_ms


@contextmanager
def playing():
    np.full(10 * 48_000, LEVEL, "<i2").tofile(sound := Path("/run/sound.raw"))
    command = ["aplay", "-q", "-D", "vap_speaker", "-t", "raw", "-f", "S16_LE", "-r", "48000", sound]
    with subprocess.Popen(command) as player:
        time.sleep(1)
        yield
        assert player.poll() is None
        player.kill()


def check_agent_is_heard(source):
    blocks = [block for _ in range(WAKES) if (block := source.read()) is not None]
    assert not source.problem, source.problem
    assert np.allclose(np.concatenate(blocks[WAKES // 2 :])[:, 1], LEVEL / 2**15, rtol=0.01)


def main(path):
    config = load_config(path)
    check_wakes(config.audio.device, config)
    if config.audio.agent_device:
        check_wakes(config.audio.agent_device, config)

        def capturing():
            return closing(DeviceSource(config.audio, block_length_s(config), wait=False))

        # Whichever end of the loopback opens first sets the format for both.
        with capturing() as source, playing():
            check_agent_is_heard(source)
        with playing(), capturing() as source:
            check_agent_is_heard(source)
        print("  the agent's playback is heard, whichever starts first")


if __name__ == "__main__":
    main(sys.argv[1])
