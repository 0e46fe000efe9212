"""Files that release 0.1.0 wrote must open in every later release, and mean the same."""

import msgspec
import pytest
import tomli

from tests.support.commands import json_lines, run
from tests.support.released import FROZEN_LITE, RELEASED
from tests.support.speech import hiss
from vap_edge import Pipeline, load_config


def assert_holds(found, released, tolerance):
    """Everything that the release gave is still there. Fields may have been added."""
    if isinstance(released, dict):
        for key, value in released.items():
            assert_holds(found[key], value, tolerance)
    elif isinstance(released, list):
        for pair in zip(found, released, strict=True):
            assert_holds(*pair, tolerance)
    else:
        assert found == (pytest.approx(released, abs=tolerance) if isinstance(released, float) else released)


def lines(name):
    return msgspec.json.Decoder().decode_lines((RELEASED / name).read_bytes())


def test_the_config_with_every_key_keeps_its_values_and_opens_a_pipeline():
    path = RELEASED / "every-key.toml"
    written = tomli.loads(path.read_text())
    written["model"], written["group"]["table"] = str(FROZEN_LITE), str(RELEASED / "table.json")
    assert_holds(msgspec.to_builtins(load_config(path)), written, 0)
    with Pipeline(config=path, channels=2) as pipeline:
        assert pipeline.push(hiss(1280).reshape(640, 2))[0].type == "frame"


def test_the_config_of_a_group_opens_a_pipeline():
    with Pipeline(config=RELEASED / "microphones.toml", channels=3) as pipeline:
        forecast = pipeline.push(hiss(3 * 1920).reshape(1920, 3))[0]
    assert forecast.p_speaking.keys() == {"agent", "ann", "bob"}


def test_the_table_gives_the_same_forecast():
    options = "--table", RELEASED / "table.json", "--at", 1.1
    result = run("vap_edge", "spedo", "predict", RELEASED / "talk.rttm", *options)
    assert_holds(json_lines(result), lines("forecast.jsonl"), 1e-5)


def test_the_tape_and_the_bundle_give_the_same_frames_and_events():
    result = run("vap_edge", "replay", RELEASED / "kiosk.tape", "--model", FROZEN_LITE, "--frames")
    assert_holds(json_lines(result), lines("kiosk.jsonl"), 1e-3)
    assert result.stderr == ""
