"""The same scenes give the same events, until a change means them not to."""

from pathlib import Path

import pytest

from tests.support.scenes import SCENES, log_of, play

LOG = Path(__file__).with_name("events.log").read_text().splitlines()


@pytest.mark.parametrize("name", SCENES)
def test_a_scene_gives_its_logged_events(name):
    expected = [line for line in LOG if line.startswith(f"{name}: ")]
    assert log_of(name, play(SCENES[name]())) == expected != []
