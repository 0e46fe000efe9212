"""`vap-bench lobby` on a small synthetic data folder: a gate on the built-in model and the defaults."""

import json
import re
import shutil

import numpy as np
import pytest
import soundfile

from tests.support.commands import assert_refused, run
from tests.support.recognisers import mock_recogniser
from tests.support.speech import WORDS, dialogue, echo_of, hiss, placed, said
from vap_edge.demo import script
from vap_edge.labels.pauses import caller_pause_s
from vap_edge_bench.lobby.scenes import SCENES

RATE = 16_000


def sounds():
    t = np.arange(3 * RATE) / RATE
    siren = np.cumsum(700 + 250 * np.sin(4 * t)) / RATE
    yield "siren", np.sin(2 * np.pi * siren)
    yield "motor", (t * 110 % 1 - 0.5) * (1 + 0.3 * np.sin(40 * t))
    yield "chime", sum(np.sin(2 * np.pi * hz * t) for hz in (523, 1320, 2410)) * np.exp(-4 * (t % 1)) / 3
    yield "beeps", np.sign(np.sin(2 * np.pi * 880 * t)) * (t % 0.5 < 0.2)
    yield "knocks", hiss(len(t), -12) * np.exp(-40 * (t % 0.4))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("lobby")

    def write(name, audio):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(root / name, audio / 2, RATE, format="FLAC")  # whatever its name says

    rng, speech = np.random.default_rng(0), np.concatenate([said("agent", "turn", index=i) for i in (0, 1)])
    for index in range(50):
        start = 0 if index % 3 else len(said("agent", "turn"))
        places = start + rng.uniform(0.8, 1.25) * np.arange(5 * RATE)
        write(
            f"speech/librispeech/a/{index:02}.opus",
            np.interp(places % len(speech), range(len(speech)), speech),
        )
    for name, sound in sounds():
        write(f"noise/events/{name}/5-0.opus", sound)
    write("noise/music/chimes.opus", dict(sounds())["chime"])
    write("rooms/DomesticLivingRoom.flac", echo_of(placed(0.5, (0, np.ones(1))), 0, 0.4))
    shutil.copytree(WORDS, root / "speech/words")

    lines = [line for line in script() if line.speaker == "user"]
    paused = next(index for index, line in enumerate(lines) if line.role == "pause")
    first, last = lines[paused : paused + 2]
    write("speech/coffee_orders/a.opus", dialogue()[: round((last.end_s + 0.3) * RATE), 0])
    rows = ["file,split,start_s,end_s,label"]
    rows.append(f"coffee_orders/a.opus,report,{first.end_s},{last.start_s},hold")
    rows.append(f"coffee_orders/a.opus,report,{last.end_s},,end")
    (root / "speech/pauses.csv").write_text("\n".join(rows))
    return root


@pytest.mark.parametrize("scene", [name for name in SCENES if name != "patience"])
def test_the_defaults_meet_every_target(data, scene):
    result = run("vap_edge_bench", "lobby", data, scene, "--json")
    figures = json.loads(result.stdout)
    assert {figure["scene"] for figure in figures} == {scene}
    assert [figure for figure in figures if not figure["met"]] == []
    assert result.returncode == 0


def test_the_defaults_cut_off_few_pauses_and_wait_less_than_a_timeout_that_does_as_well(data):
    """One synthetic end says too little of the mean wait for its target to apply."""
    cut_offs, wait = json.loads(run("vap_edge_bench", "lobby", data, "patience", "--json").stdout)
    assert cut_offs["met"]
    assert wait["value"] < caller_pause_s(1 - cut_offs["value"])


def test_recognised_words_are_scored_beside_the_sound_alone(data, short_path):
    texts = iter(["I would like to go to the", "I would like to go to the airport, please."])
    with mock_recogniser(short_path / "asr", lambda: next(texts)) as server:
        result = run("vap_edge_bench", "lobby", data, "words", "--recogniser", server.uri, "--json")
    cut_offs, wait = json.loads(result.stdout)
    alone = [float(re.search(r"\((\S+) with no words", figure["name"])[1]) for figure in (cut_offs, wait)]
    assert cut_offs["value"] < alone[0]
    assert wait["value"] < alone[1]


def test_a_missed_target_fails(data, tmp_path):
    (tmp_path / "hasty.toml").write_text("[decisions]\ntimeout_s = 0.2\n")
    result = run("vap_edge_bench", "lobby", data, "patience", "--config", tmp_path / "hasty.toml")
    assert (result.returncode, result.stdout.count("MISSED")) == (1, 1)


def test_mistakes_are_named(data, tmp_path):
    assert_refused(run("vap_edge_bench", "lobby", data, "barks"), "choose from")
    assert_refused(run("vap_edge_bench", "lobby", data, "words"), "--recogniser")
    assert_refused(run("vap_edge_bench", "lobby", tmp_path, "nobody", "--json"), "noise/events")
