import numpy as np
import pytest

from vap_edge.audio.resample import BlockResampler, LiveResampler, decimate_blocks
from vap_edge.hearing.blocks import BlockFeeder
from vap_edge.hearing.channels import ChannelMap


def converted(signal, rate, block_samples=160):
    block = np.zeros((2, block_samples), np.float32)
    feeder = BlockFeeder(block, 16_000, rate, ChannelMap(0, None))
    samples, start, out = signal.astype(np.float32)[:, None], 0, []
    while start + (count := feeder.missing) <= len(samples):
        assert feeder.feed(samples, start, count)
        out.append(block[0].copy())
        start += count
    return np.concatenate(out)


def tone(hz, rate):
    return np.sin(2 * np.pi * hz * np.arange(rate) / rate)


@pytest.mark.parametrize("rate", [8_000, 11_025, 22_050, 44_100, 48_000, 96_000])
def test_a_tone_comes_through_clean_and_in_step(rate):
    out = converted(tone(1000, rate), rate)
    assert len(out) == 16_000
    spectrum = np.abs(np.fft.rfft(out[8000:])) / 4000
    assert spectrum[500] == pytest.approx(1, abs=0.01)
    assert np.delete(spectrum, 500).max() < 1e-4


@pytest.mark.parametrize("rate", [44_100, 48_000])
def test_what_is_above_8_khz_does_not_alias(rate):
    assert np.abs(converted(tone(9000, rate), rate)[1000:]).max() < 1e-4


@pytest.mark.parametrize(("rate", "limit_s"), [(8_000, 0.0065), (44_100, 0.0033), (48_000, 0.0033)])
def test_the_delay_is_short_and_silence_stays_exact(rate, limit_s):
    clicks = np.zeros(rate)
    clicks[[rate // 4, 3 * rate // 4]] = 1
    for half in converted(clicks, rate).reshape(2, -1):
        assert 0 <= half.argmax() / 16_000 - 0.25 <= limit_s
        assert not half[:4000].any()
        assert not half[4400:].any()


@pytest.mark.parametrize("rate", [8_000, 11_025, 44_100, 48_000])
def test_both_resamplers_agree(rate):
    outputs = np.zeros((2, 25, 640), np.float32)
    for resampler, out in zip(
        (LiveResampler(rate, 16_000), BlockResampler(rate // 25, 640)), outputs, strict=True
    ):
        for block, row in zip(tone(2345, rate).astype(np.float32).reshape(25, -1), out, strict=True):
            resampler.convert(block, row)
    np.testing.assert_allclose(*outputs[:, 1:], atol=1e-4)


@pytest.mark.parametrize("factor", [2, 3, 6])
@pytest.mark.parametrize("count", [300, 4000, 9001])
def test_decimating_keeps_length_and_timing_in_blocks_of_any_size(factor, count):
    tone = np.sin(np.arange(count * factor) / factor)[:, None].astype(np.float32) * np.float32([1, -0.5])
    audio = np.concatenate(list(decimate_blocks(np.array_split(tone, 7), 2, factor)))
    assert audio.shape == (count, 2)
    assert audio[60:-60] == pytest.approx(tone[::factor][60:-60], abs=1e-3)
