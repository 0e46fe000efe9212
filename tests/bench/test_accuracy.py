import json
import lzma

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from tests.support.recognisers import mock_recogniser
from tests.support.scenes import SCENES, play
from tests.support.speech import dialogue, one_turn
from vap_edge import load_config
from vap_edge.config.decisions import DecisionSettings
from vap_edge.demo import script
from vap_edge.labels.conversation import Conversation
from vap_edge.labels.pauses import Pause, find_pauses
from vap_edge.model.projector import Projection
from vap_edge.turns.decider import Decider
from vap_edge.turns.evidence import Evidence
from vap_edge_bench.accuracy.cases import find_cases
from vap_edge_bench.accuracy.cutoffs import Policy, Sweep, trace_pauses
from vap_edge_bench.accuracy.events import find_events
from vap_edge_bench.accuracy.statistics import auc, estimate, weighted_f1
from vap_edge_bench.accuracy.traces import Trace
from vap_edge_bench.cli import main


def sides(user, agent, seconds=30):
    activity = np.zeros((seconds * 50, 2), bool)
    for speaker, spans in enumerate((user, agent)):
        for start, end in spans:
            activity[round(start * 50) : round(end * 50), speaker] = True
    return activity


CALL = sides(user=[(0, 4), (4.4, 9), (14, 14.4), (20.5, 25)], agent=[(9.5, 20)])


@given(
    st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=2).filter(
        lambda r: len({x[1] for x in r}) == 2
    )
)
def test_auc_is_the_share_of_pairs_in_order(rows):
    scores, positive = map(np.array, zip(*rows, strict=True))
    assert auc(scores, positive) == pytest.approx(
        (np.sign(scores[positive, None] - scores[~positive]) / 2 + 0.5).mean()
    )


def test_the_majority_baseline():
    positive = np.arange(100) < 20
    assert weighted_f1(np.zeros(100, bool), positive) == pytest.approx(0.8 * 2 * 0.8 / 1.8)


def test_intervals_treat_a_recording_as_one_draw():
    values = np.repeat(np.random.default_rng(0).normal(size=40), 25)
    grouped, loose = (estimate(lambda chosen: values[chosen].mean(), np.arange(1000) // n) for n in (25, 1))
    assert grouped.low < grouped.value < grouped.high
    assert grouped.high - grouped.low == pytest.approx(5 * (loose.high - loose.low), rel=0.25)


def test_pauses_are_holds_or_ends_but_not_backchannels():
    assert find_pauses(CALL) == [Pause(4, 4.4, False), Pause(9, 14, True), Pause(25, np.inf, True)]


def test_the_events_of_the_four_tasks():
    events = [
        (e.task, e.positive, e.speaker, round(e.start_s, 2), round(e.end_s, 2)) for e in find_events(CALL)
    ]
    assert sorted(event for event in events if event[1] or "prediction" not in event[0]) == [
        ("backchannel_prediction", True, 0, 13.5, 14),
        ("shift_or_hold", False, 1, 4.05, 4.15),
        ("shift_or_hold", True, 0, 20.05, 20.15),
        ("shift_or_hold", True, 1, 9.05, 9.15),
        ("shift_prediction", True, 0, 19.5, 20),
        ("shift_prediction", True, 1, 8.5, 9),
        ("short_or_long", False, 0, 20.5, 20.7),
        ("short_or_long", False, 1, 9.5, 9.7),
        ("short_or_long", True, 0, 14, 14.2),
    ]
    negatives = [event for event in events if "prediction" in event[0] and not event[1]]
    assert len(negatives) == 3
    for _, _, listener, start, end in negatives:
        assert not CALL[round((start - 2) * 50) : round((end + 2) * 50), listener].any()


@given(st.integers(0, 10_000))
def test_the_sweep_speaks_when_the_decision_layer_would(seed):
    rng = np.random.default_rng(seed)
    vad = np.r_[np.ones(20), np.zeros(80)]
    hops = [Projection((v, 0.0), p_next=(1 - p, p)) for v, p in zip(vad, rng.random(100) ** 3, strict=True)]
    pauses = list(
        trace_pauses(
            Conversation("", "", [Pause(0.8, np.inf, True)]), Trace.of(0.04, hops, []), DecisionSettings()
        )
    )
    sweep = Sweep.of(pauses)
    index = rng.integers(len(sweep.policies))
    decider = Decider(DecisionSettings(**sweep.policies[index]._asdict()), 0.04)
    events = decider.take(Evidence(hop * 0.04, *each.vad, each.shift) for hop, each in enumerate(hops, 1))
    (taken,) = (event.t for event in events if event.type == "take_turn")
    assert sweep.speaks_s[index, 0] == pytest.approx(taken - 0.8, abs=0.002)


@pytest.mark.parametrize("scene", ["the user alone", "agent messages"])
@pytest.mark.parametrize("policy", [Policy(0.24, 0.62, 1.48), Policy(0.4, 0.9, 1.0), Policy(0.8, 0.3, 2.2)])
def test_the_sweep_of_a_pipelines_frames_speaks_when_that_pipeline_does(scene, policy):
    messages = play(SCENES[scene]()._replace(config={"decisions": policy._asdict()}))
    trace = Trace.of(0.04, [message for message in messages if message.type == "frame"], [])
    taken_s = [message.t for message in messages if message.type == "take_turn"]
    ends_s = [m.t - 0.2 for m in messages if m.type == "speech_end" and m.speaker == "user"]
    pauses = [Pause(max(end_s for end_s in ends_s if end_s < t), np.inf, True) for t in taken_s]
    sweep = Sweep.of(list(trace_pauses(Conversation("", "", pauses), trace, DecisionSettings())))
    waits_s = [t - pause.start_s for t, pause in zip(taken_s, pauses, strict=True)]
    assert waits_s
    assert sweep.speaks_s[sweep.policies.index(policy)].tolist() == pytest.approx(waits_s, abs=0.002)


def write_dialogue(folder, names=("user", "agent")):
    soundfile.write(folder / "talk.flac", dialogue(), 16_000)
    rows = [
        f"SPEAKER talk 1 {line.start_s} {line.end_s - line.start_s:.2f} <NA> <NA> "
        f"{names[line.speaker == 'agent']}"
        for line in script()
    ]
    (folder / "talk.rttm").write_text("\n".join(rows))


def bench(capsys, *arguments):
    code = main(list(map(str, arguments)))
    return code, *capsys.readouterr()


def test_a_labelled_recording_is_scored_through_the_pipeline(tmp_path, capsys):
    write_dialogue(tmp_path)
    (report,) = json.loads(bench(capsys, "accuracy", tmp_path / "talk.flac", "--json")[1])
    assert report["voice_auc"]["value"] > 0.97
    assert (report["interruptions"]["right"], report["interruptions"]["events"]) == (2, 2)
    assert (report["turn_ends"]["ends"], report["turn_ends"]["holds"]) == (3, 1)
    assert "2 of 2 right" in bench(capsys, "accuracy", tmp_path)[1]


def test_labels_alone_are_scored_by_the_predictor(tmp_path, capsys):
    write_dialogue(tmp_path)
    (report,) = json.loads(bench(capsys, "accuracy", tmp_path / "talk.rttm", "--json")[1])
    assert report["voice_auc"] is None
    assert report["interruptions"]["right"] == 2


def test_the_words_of_labels_tell_shifts_from_holds_where_timing_cannot(tmp_path, capsys):
    """Each phrase is as long as the others. Only the last of each turn is a whole sentence."""
    rows, start, rng = ["conversation\tspeaker\tstart\tend\tword"], 0.0, np.random.default_rng(0)
    for turn in range(40):
        for phrase in [*["and then we went to the"] * rng.integers(3), "what do you think about that"]:
            for word in phrase.split():
                rows.append(f"1\t{'AB'[turn % 2]}\t{start:.2f}\t{(start := start + 0.3):.2f}\t{word}")
            start += 0.4
    path = tmp_path / "a.tsv.xz"
    path.write_bytes(lzma.compress("\n".join(rows).encode()))
    told, late, untold = (
        json.loads(bench(capsys, "accuracy", path, "--json", *options)[1])[0]
        for options in ([], ["--words-late", 0.3], ["--no-words"])
    )
    told_auc, *others = (report["tasks"]["shift_or_hold"]["auc"]["value"] for report in (told, late, untold))
    assert (told["with_words"], untold["with_words"]) == (True, False)
    assert told_auc > 0.95 > 0.8 > max(others)


def test_a_recogniser_is_asked_at_each_pause_and_its_failure_is_no_figure(tmp_path, short_path, capsys):
    write_dialogue(tmp_path)
    with mock_recogniser(short_path / "asr", lambda: "to the") as server:
        assert "with words on" in bench(capsys, "accuracy", tmp_path, "--recogniser", server.uri)[1]
    assert len(server.questions) == 4
    assert bench(capsys, "accuracy", tmp_path, "--recogniser", server.uri)[:2] == (1, "")


@pytest.mark.parametrize("names", [("ann", "bob"), ("bob", "ann")])
def test_the_audio_shows_which_speaker_is_on_the_users_channel(tmp_path, names):
    write_dialogue(tmp_path)
    (named,) = find_cases([tmp_path])
    write_dialogue(tmp_path, names)
    (inferred,) = find_cases([tmp_path])
    np.testing.assert_array_equal(inferred.activity, named.activity)


def test_tune_writes_a_config_that_meets_its_budget(tmp_path, capsys, toy_model):
    speech, rows = np.trim_zeros(one_turn()), ["file,split,start_s,end_s,label"]
    length = len(speech) / 16_000
    for index, gap in enumerate(np.linspace(0.3, 1.2, 10)):
        soundfile.write(
            tmp_path / f"{index}.wav",
            np.r_[speech, np.zeros(round(gap * 16_000)), speech, np.zeros(9000)],
            16_000,
        )
        rows += [f"{index}.wav,a,{length},{length + gap},hold", f"{index}.wav,a,{2 * length + gap},,end"]
    table, config = tmp_path / "pauses.csv", tmp_path / "tuned.toml"
    table.write_text("\r\n".join(rows), encoding="utf-8-sig")
    assert bench(capsys, "tune", table, "--model", toy_model, "--budget", 0.2, "-o", config)[0] == 0
    assert load_config(config).model == str(toy_model)
    (report,) = json.loads(bench(capsys, "accuracy", table, "--config", config, "--json")[1])
    assert report["as_configured"]["taken_early"]["value"] == 0.2
    assert report["as_configured"]["taken_in_2_s"]["value"] == 1

    assert "exists" in bench(capsys, "tune", table, "-o", config)[2]
    assert "needs 100 such pauses" in bench(capsys, "tune", table, "--budget", 0.01)[2]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("talk.rttm", "SPEAKER other 1 0 1 <NA> <NA> user", "has no labels"),
        ("talk.rttm", "SPEAKER talk 1 1000 2500 <NA> <NA> user", "in seconds"),
        ("talk.rttm", "SPEAKER talk 1 0 1 <NA> <NA> ann", "--user"),
        ("pauses.csv", "File;Split;Start_s;End_s;Label\ntalk.flac;a;1,5;2;hold", "pauses.csv:2"),
        (
            "pauses.csv",
            "file,split,start_s,end_s,label\n\ntalk.flac,a,1,2,pause",
            "csv:3: expected the label",
        ),
        ("pauses.csv", "file,start_s,end_s,label", "no column 'split'"),
        ("pauses.csv", "file,split,start_s,end_s,label\ntalk.flac,a,3100,,end", "not milliseconds"),
        ("pauses.csv", "file,split,start_s,end_s,label\ntalk.flac,a,20,420,hold", "not milliseconds"),
    ],
)
def test_bad_labels_are_named(tmp_path, capsys, name, text, words):
    write_dialogue(tmp_path)
    (tmp_path / name).write_text(text)
    code, out, error = bench(capsys, "accuracy", tmp_path / name if name.endswith("csv") else tmp_path)
    assert (code, out) == (1, "")
    assert words in error
