import re
from pathlib import Path

import pytest

from vap_edge import Config, load_config
from vap_edge.config import overridden
from vap_edge.errors import InputError

DOCS = Path(__file__).parents[2] / "docs"
TEXT = '# café\nthreads = 2\n[audio]\ndevice = "hw:1,0"\nagent_channel = 1\n[decisions]\ntimeout_s = 2\n'


def load(folder, data):
    (folder / "vap.toml").write_bytes(data)
    return load_config(folder / "vap.toml")


def test_a_file_from_a_windows_editor_equals_the_clean_one(tmp_path):
    clean = load(tmp_path, TEXT.encode())
    assert (clean.threads, clean.audio.device, clean.decisions) == (2, "hw:1,0", {"timeout_s": 2})
    assert load(tmp_path, TEXT.replace("\n", "\r\n").encode("utf-8-sig")) == clean


def test_an_empty_file_gives_the_defaults(tmp_path):
    assert load(tmp_path, b"") == load_config() == Config()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b'modle = "lite"', "unknown key 'modle': did you mean 'model'"),
        (b'device = "hw:1"', "did you mean 'audio.device'"),
        (b'[audio]\ndevise = "hw:1"', "did you mean 'audio.device'"),
        (b"[decisions]\ntimeout = 1", "did you mean 'timeout_s'"),
        (b"[decisions]\ntimeout_s = 1500", "'timeout_s'.*<= 60"),
        (b"[decisions]\ntake_threshold = nan", "'take_threshold'"),
        (b'[decisions]\ntimeout_s = "1"', "'timeout_s'"),
        (b"[audio]\nsample_rate = 48", "'audio.sample_rate'"),
        (b'[audio]\nformat = "S16"', "'audio.format'"),
        (b"[audio]\nagent_channel = 0", "same channel"),
        (b"threads = true", "'threads'"),
        (b"\nmodel = lite", "not valid TOML.*line 2"),
        (TEXT.encode("utf-16"), "save it again as UTF-8"),
        (b"#" * 2**21, "bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes_are_named(tmp_path, data, words):
    with pytest.raises(InputError, match=f"vap.toml.*{words}"):
        load(tmp_path, data)


def test_paths_are_relative_to_the_file(tmp_path):
    config = load(tmp_path, b'model = "models/mine"\n[socket]\npath = "events.sock"')
    assert (config.model, config.socket.path) == (f"{tmp_path}/models/mine", f"{tmp_path}/events.sock")
    assert load(tmp_path, b'model = "mine"').model == "mine"


def test_options_that_were_given_take_precedence():
    config = load_config({"model": "mine", "audio": {"device": "hw:0", "user_channel": 1}})
    config = overridden(config, {"model": None, "audio.device": "hw:1"})
    assert (config.model, config.audio.device, config.audio.user_channel) == ("mine", "hw:1", 1)


def test_the_manual_shows_a_valid_config(tmp_path):
    (example,) = re.findall(r"```toml\n(.*?)```", (DOCS / "configuration.md").read_text(), re.DOTALL)
    assert load(tmp_path, example.encode()) != Config()
