"""Devices for real libasound, each private to a folder. The microphone is named "mic"."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from tests.support.commands import PATIENCE_S, wait_until


def alsa_environment(folder, config):
    """An environment in which ALSA knows only the devices that `config` defines."""
    (folder / "asound.conf").write_text(config)
    return os.environ | {"ALSA_CONFIG_PATH": str(folder / "asound.conf")}


def raw_file_device(folder, data):
    """Gives these bytes in whatever format is asked for, at full speed, and then junk."""
    (folder / "in.raw").write_bytes(data)
    return alsa_environment(
        folder,
        "pcm.null { type null }\n"
        f'pcm.mic {{ type file slave.pcm null file "/dev/null" infile "{folder}/in.raw" format raw }}',
    )


def _build_plugin(name, library):
    source = Path(__file__).with_name(f"{name}.c")
    subprocess.run(["gcc", "-shared", "-fPIC", "-DPIC", source, "-o", library, "-lasound"], check=True)


def build_microphone(library):
    _build_plugin("microphone", library)


def cards(folder, rate, channels, *names):
    """The config of devices made of card.c. Each plays into the folder's file of its name, or captures it."""
    _build_plugin("card", folder / "card.so")
    devices = (f'pcm.{x} {{ type card path "{folder}/{x}" rate {rate} channels {channels} }}' for x in names)
    return "\n".join([f'pcm_type.card {{ lib "{folder}/card.so" }}', *devices, ""])


class Microphone:
    """microphone.c, which can overrun, be busy and be unplugged. It repeats `sound`: int16 [n, 2].

    The device "playback" is a second one, which repeats `playback`.
    """

    RATE = 44_100

    def __init__(self, folder, sound=b"", playback=b""):
        build_microphone(folder / "microphone.so")
        self._plug = folder / "plugged"
        self._sound = bytes(sound)
        (folder / "playback").write_bytes(bytes(playback))
        self.env = alsa_environment(
            folder,
            f'pcm_type.microphone {{ lib "{folder}/microphone.so" }}\n'
            f'pcm.mic {{ type microphone plug "{self._plug}" }}\n'
            f'pcm.playback {{ type microphone plug "{folder}/playback" }}',
        )
        self.plug_in()

    def plug_in(self):
        self._plug.with_name("plugging").write_bytes(self._sound)
        self._plug.with_name("plugging").rename(self._plug)

    def unplug(self):
        self._plug.unlink()

    def set_busy(self, busy):
        self._plug.chmod(0o755 if busy else 0o644)


class Room:
    """A PulseAudio sink at 48 kHz, whose monitor is the microphone. The device "tapped" keeps a copy."""

    def __init__(self, process, env, tap):
        self.process = process
        self.env = env
        self._tap = tap

    def tapped(self):
        """The int16 samples that were read from "tapped", once it has been closed."""
        return np.fromfile(self._tap, "<i2")

    def play(self, path):
        subprocess.run(["paplay", "-d", "room", path], env=self.env, check=True, timeout=PATIENCE_S)


@contextmanager
def pulse_room(folder):
    server = f"unix:{folder}/native"
    tap = folder / "tap.raw"
    env = alsa_environment(
        folder,
        f'pcm.mic {{ type pulse server "{server}" device "room.monitor" }}\n'
        f'pcm.tapped {{ type file slave.pcm mic file "{tap}" format raw }}',
    )
    env |= dict.fromkeys(("HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"), str(folder))
    env |= dict.fromkeys(("DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS"), f"unix:path={folder}/none")
    env["PULSE_SERVER"] = server
    command = [
        *("pulseaudio", "-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm"),
        *("--realtime=no", "--high-priority=no"),
        *("-L", f"module-native-protocol-unix socket={folder}/native auth-anonymous=1"),
        # A sink that rewinds damages the start of a clip.
        *("-L", "module-null-sink sink_name=room rate=48000 channels=1 format=s16le norewinds=1"),
    ]
    with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(
                lambda: subprocess.run(["pactl", "info"], env=env, capture_output=True).returncode == 0
            )
            yield Room(process, env, tap)
        finally:
            process.kill()
