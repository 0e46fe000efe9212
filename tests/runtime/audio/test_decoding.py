"""A file is read whole, or the loss is named."""

import gc
import io
import os
import socket
import subprocess
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.support.encoded import encoded
from tests.support.speech import dialogue
from vap_edge.audio.files import AudioFile, read_audio
from vap_edge.audio.stream import ByteStream
from vap_edge.errors import InputError

RATE = 16_000
CLIP = dialogue()[: 5 * RATE]
NOISY = CLIP + np.random.default_rng(0).normal(0, 0.01, CLIP.shape).astype(np.float32)
FRAGMENTED = {"movflags": "frag_keyframe+empty_moov", "frag_duration": "500000"}
MADE = {
    "vbr mp3 with no length": ("mp3", "libmp3lame", False, {"write_xing": "0"}, True),
    "piped vbr mp3": ("mp3", "libmp3lame", True, None, True),
    "mp3": ("mp3", "libmp3lame"),
    "m4a": ("ipod", "aac"),
    "lossless m4a": ("ipod", "alac"),
    "safari's mp4": ("mp4", "aac", True, FRAGMENTED),
    "webm": ("webm", "libopus"),
    "chrome's webm": ("webm", "libopus", True),
    "aac": ("adts", "aac"),
    "piped wav": ("wav", "pcm_s16le", True),
    "piped flac": ("flac", "flac", True),
    "piped ogg": ("ogg", "libopus", True),
    "caf": ("caf", "pcm_s16le"),
}


def written(container, subtype=None, audio=CLIP, rate=RATE):
    file = io.BytesIO()
    soundfile.write(file, audio, rate, subtype, format=container)
    return file.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(data, piped=False):
        path = tmp_path / ("pipe" if piped else "file")
        if not piped:
            path.write_bytes(data)
            return read_audio(path, RATE)

        def feed():
            with suppress(BrokenPipeError):
                path.write_bytes(data)

        os.mkfifo(path)
        threading.Thread(target=feed, daemon=True).start()
        return read_audio(path, RATE)

    return read


def assert_holds(audio, original):
    """Codecs that do not record their delay add up to a tenth of a second at each end."""
    assert 0 <= len(audio) - len(original) < 0.2 * RATE
    lags = range(len(audio) - len(original) + 1)
    lag = max(lags, key=lambda lag: audio[lag + RATE : lag + 2 * RATE, 0] @ original[RATE : 2 * RATE, 0])
    assert np.corrcoef(audio[lag : lag + len(original)].ravel(), original.ravel())[0, 1] > 0.95


@pytest.mark.parametrize("kind", MADE)
def test_what_phones_browsers_and_pipes_make_is_read_whole(read, capfd, kind):
    data = encoded(CLIP, RATE, *MADE[kind])
    assert_holds(read(data), CLIP)
    if "m4a" not in kind:
        assert_holds(read(data, piped=True), CLIP)
    assert capfd.readouterr().err == ""


def test_a_piped_mp4_says_why_it_cannot_be_read(read):
    with pytest.raises(InputError, match="give it as a file"):
        read(encoded(np.tile(NOISY, (4, 1)), RATE, "ipod", "alac"), piped=True)


@pytest.mark.parametrize("channels", [1, 3, 6, 8, 16])
@pytest.mark.parametrize(
    ("container", "subtype"),
    [
        *(("WAV", each) for each in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "DOUBLE", "ULAW")),
        ("OGG", "VORBIS"),
    ],
)
def test_samples_and_channels_are_those_that_libsndfile_gives(read, container, subtype, channels):
    data = written(container, subtype, np.random.default_rng(0).uniform(-0.5, 0.5, (4001, channels)))
    expected = soundfile.read(io.BytesIO(data), dtype="float32", always_2d=True)[0]
    np.testing.assert_allclose(read(data)[:4001], expected, rtol=0, atol=1e-6 if container == "OGG" else 0)


def test_opus_keeps_its_rate_length_and_timing(tmp_path):
    (tmp_path / "a").write_bytes(written("OGG", "OPUS", CLIP[:, 0]))
    with closing(AudioFile(tmp_path / "a")) as file:
        assert file.sample_rate == RATE
    expected = soundfile.read(tmp_path / "a")[0]
    assert np.std(read_audio(tmp_path / "a", RATE)[:, 0] - expected) < 0.1 * expected.std()


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(("codec", "rate"), [("VORBIS", RATE), ("VORBIS", 44_100), ("OPUS", 48_000)])
def test_joined_ogg_files_are_all_read(read, codec, rate, piped):
    second = written("OGG", codec, dialogue(rate)[: 5 * rate], rate)
    assert_holds(read(written("OGG") + second + b"TAG" + bytes(125), piped), np.r_[CLIP, CLIP])


def test_joined_files_never_mix_the_agent_into_the_user(read):
    stereo, mono = written("OGG"), written("OGG", audio=CLIP[:, 0])
    assert_holds(read(stereo + mono), np.r_[CLIP, CLIP * [1, 0]])
    with pytest.raises(InputError, match="changes from 1 to 2 channels"):
        read(mono + stereo)


def test_joined_mp3_files_are_all_read(read, caplog):
    assert len(read(2 * encoded(CLIP, RATE, "mp3", "libmp3lame"))) == pytest.approx(2 * len(CLIP), abs=4000)
    assert not caplog.text


def test_a_piped_mp3_is_found_after_its_cover_picture(read):
    tag = b"ID3\3\0\0\0\x10\0\0" + bytes(16 << 14)
    assert_holds(read(tag + written("MP3"), piped=True), CLIP)


def test_a_title_that_is_not_utf_8_does_no_harm(read):
    file = io.BytesIO()
    with soundfile.SoundFile(file, "w", RATE, CLIP.shape[1], format="WAV") as wav:
        wav.title = "Cafe lobby"
        wav.write(CLIP)
    assert b"Cafe lobby" in file.getvalue()
    assert_holds(read(file.getvalue().replace(b"Cafe lobby", "Café lobby".encode("latin-1"))), CLIP)


@pytest.mark.parametrize("kind", ["WAV", "AIFF", "m4a"])
def test_other_joined_files_are_not_taken_for_the_first(read, kind):
    with pytest.raises(InputError, match=r"goes on after the 5\.\d s"):
        read(2 * (encoded(CLIP, RATE, *MADE[kind]) if kind in MADE else written(kind)))


def test_reading_leaves_no_thread_or_descriptor_for_the_collector(read):
    def held():
        return [len(list(Path("/proc/self", kind).iterdir())) for kind in ("task", "fd")]

    gc.collect()
    before = held()
    read(written("OGG", "OPUS"))
    assert np.less_equal(held(), before).all()


@pytest.mark.parametrize("piped", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        *(
            lambda kind=kind: written(kind, audio=NOISY)
            for kind in ("WAV", "RF64", "W64", "AIFF", "AU", "FLAC", "OGG", "MP3")
        ),
        lambda: encoded(NOISY, RATE, "webm", "libopus"),
        lambda: encoded(NOISY, RATE, "mp4", "aac", True, FRAGMENTED),
    ],
    ids=["wav", "rf64", "w64", "aiff", "au", "flac", "ogg", "mp3", "webm", "mp4"],
)
def test_a_file_that_ends_before_its_header_says_is_reported(read, make, piped):
    data = make()
    with pytest.raises(InputError, match=r"cut short, after [23]\.\d s"):
        read(data[: len(data) * 2 // 3], piped)


def test_a_cut_m4a_or_caf_file_is_reported(read):
    for data in (encoded(CLIP, RATE, "ipod", "aac"), written("CAF")):
        with pytest.raises(InputError, match="cut short"):
            read(data[:9000])


@pytest.mark.parametrize("container", ["OGG", "FLAC"])
def test_a_hole_in_the_middle_is_reported(read, container):
    data = written(container, audio=NOISY)
    with pytest.raises(InputError, match="damaged"):
        read(data[: len(data) // 2] + bytes(500) + data[len(data) // 2 + 500 :])


def test_the_audio_before_a_cut_comes_before_the_error(tmp_path):
    (tmp_path / "a").write_bytes(written("WAV")[: 44 + 4 * 20_000])
    with closing(AudioFile(tmp_path / "a")) as file:
        seconds = file.seconds(RATE)
        assert [len(next(seconds)), len(next(seconds))] == [RATE, 4000]
        with pytest.raises(InputError, match=r"after 1\.[23] s of the 5\.0 s in its header"):
            next(seconds)


def test_any_damage_gives_audio_or_one_of_our_errors(read):
    rng = np.random.default_rng(0)
    short = CLIP[RATE : RATE + 4000]
    files = [written(kind, audio=short) for kind in ("WAV", "FLAC", "OGG", "MP3")]
    for data in (*files, encoded(short, RATE, "ipod", "aac"), encoded(short, RATE, "webm", "libopus")):
        for _ in range(15):
            damaged = np.frombuffer(data, np.uint8).copy()
            damaged[rng.integers(-300, 300, 3)] = rng.integers(256, size=3)
            with suppress(InputError):
                assert np.isfinite(read(damaged.tobytes())).all()


def test_neither_a_name_nor_a_playlist_leads_to_anything_else(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.wav").write_bytes(written("WAV"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.wav"
        (tmp_path / "a.m3u8").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:5\n#EXTINF:5,\n{url}\n#EXT-X-ENDLIST"
        )
        (tmp_path / "list.wav").write_text("ffconcat version 1.0\nfile a.wav\n")
        for name in (url, "concat:a.wav|a.wav", "a.m3u8", "list.wav"):
            with pytest.raises(InputError, match=r"No such file|not audio"):
                read_audio(name, RATE)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_an_interrupt_is_not_taken_for_the_end_of_the_file(tmp_path):
    class Interrupted(io.FileIO):
        def read(self, size):
            raise KeyboardInterrupt

    with Interrupted(tmp_path / "a", "w+") as file:
        stream = ByteStream(file)
        assert stream.read(1) == b""
        with pytest.raises(KeyboardInterrupt):
            stream.check()


def test_the_service_does_not_load_ffmpeg():
    code = "import sys, vap_edge.service.service, vap_edge.tape.writer; sys.exit('av' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
