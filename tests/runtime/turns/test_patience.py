import re
from pathlib import Path

import msgspec
import pytest

from tests.support.scenes import Scene, play
from tests.support.speech import one_turn, placed
from vap_edge import VapEdgeError, load_config
from vap_edge.config.decisions import DecisionSettings, settings_for
from vap_edge.model.bundle import load_bundle

PAGE = Path(__file__).parents[3] / "docs/decisions.md"
LITE = load_bundle("lite").manifest.thresholds


def test_more_patience_waits_longer():
    def taken_s(patience):
        messages = play(
            Scene([placed(8, (0, one_turn()))], config={"decisions": {"patience": patience}}), "lite"
        )
        (taken,) = (message.t for message in messages if message.type == "take_turn")
        return taken

    assert taken_s("quick") < taken_s("normal") < taken_s("patient")


def test_a_threshold_that_is_given_overrides_it():
    patient, mine = (settings_for(LITE, {"patience": "patient"} | more) for more in ({}, {"timeout_s": 0.7}))
    assert mine == msgspec.structs.replace(patient, timeout_s=0.7)


def test_an_unknown_patience_is_refused_with_the_choices():
    with pytest.raises(VapEdgeError, match=r"quick.*normal.*patient"):
        load_config({"decisions": {"patience": "slow"}})


def test_the_manual_shows_what_the_default_model_uses_and_what_imported_ones_do():
    rows = re.findall(r"^\| `(\w+)` \| ([\d.]+) \| ([\d.]+) \|", PAGE.read_text(), re.MULTILINE)
    for column, settings in ((1, settings_for(LITE, {})), (2, DecisionSettings())):
        shown = {row[0]: float(row[column]) for row in rows}
        assert shown | {"patience": "normal"} == msgspec.structs.asdict(settings)
