"""`train --recordings`, at a site whose visitors go on when they sound finished, and stop when they don't."""

import re
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from safetensors.torch import load_file

from tests.support.speech import echo_of, hiss, said, to_int16
from vap_edge import Pipeline
from vap_edge.errors import InputError
from vap_edge.model.bundle import load_bundle
from vap_edge.requests import AgentAudio, Transcript
from vap_edge.tape.writer import TapeWriter
from vap_edge.words.model import BUILT_IN, TextModel
from vap_edge_bench.accuracy.statistics import auc
from vap_edge_export.cli import main
from vap_edge_export.own_models import SHIPPED_WEIGHTS
from vap_edge_export.training.site import cue, listening, whole
from vap_edge_export.training.site.correction import Examples, correct
from vap_edge_export.training.site.listening import HeardPause, Visit, listen
from vap_edge_export.training.site.playing import Models
from vap_edge_export.training.site.report import Comparison
from vap_edge_export.training.site.sources import Source, find_sources
from vap_edge_export.training.site.split import Part, split
from vap_edge_export.training.text.export import read_text_model

RATE = 16_000
SHIPPED = Models(load_bundle("lite").folder, BUILT_IN)
# In each exchange: when the visitor's two phrases and the agent's answer start and end.
FIRST, SECOND, ANSWER, EXCHANGE_S = (0.3, 1.1), (1.7, 2.5), (3.0, 4.2), 4.4
WORDS = "a ticket to the airport please", "and one for the"


def exchanges(count, seed):
    audio = np.zeros((round((count * EXCHANGE_S + 0.4) * RATE), 2), np.float32)
    parts = said("user", "turn")[-12_800:], said("user", "pause")[-12_800:], said("agent", "turn")[:19_200]
    for index in range(count):
        for (start_s, _), part, channel in zip((FIRST, SECOND, ANSWER), parts, (0, 0, 1), strict=True):
            audio[round((index * EXCHANGE_S + start_s) * RATE) + 50 * seed :, channel][: len(part)] = part
    audio[:, 0] += hiss(len(audio), seed=seed)
    return audio


def write(path, audio, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, audio, rate)


def tape(path, audio, lost_s=0):
    """One channel, with the agent's voice and the visitor's words as messages."""
    with Pipeline() as pipeline, closing(TapeWriter(path, pipeline, 1 << 30, np.inf)) as writer:
        if lost_s:
            pipeline.skip(lost_s)
            writer.lost(lost_s)
        for tenth, block in enumerate(np.split(audio[:, 0], len(audio) // 1600)):
            answer = to_int16(audio[tenth * 1600 :, 1][:20_000]).tobytes()
            script = {
                13: Transcript(text=WORDS[0]),
                27: Transcript(text=" ".join(WORDS)),
                30: AgentAudio(sample_rate=RATE, pcm=answer),
            }
            if request := script.get(tenth % 44):
                pipeline.send(request)
                writer.sent(request)
            pipeline.push(block)
            writer.heard(block[:, None])


def rttm(name):
    spans = (("user", FIRST), ("user", SECOND), ("agent", ANSWER))
    return "".join(f"SPEAKER {name} 1 {a} {b - a:.2f} <NA> <NA> {who} <NA> <NA>\n" for who, (a, b) in spans)


def heard(folder):
    return listen(find_sources(folder), SHIPPED, folder / ".cache")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for index in range(5):
        write(folder / f"day {index % 2}/{index}.flac", exchanges(3, index))
    return folder


@pytest.fixture
def train(site, capsys, monkeypatch):
    monkeypatch.setattr(cue, "_MOST_VIEWS", 2)

    def run(output, *options, recordings=site):
        code = main(["train", *map(str, ["--recordings", recordings, "-o", output, *options])])
        return code, "".join(capsys.readouterr())

    return run


def figures(said):
    return [float(re.search(rf"{name} +(\S+) \(", said)[1]) for name in ("before", "after")]


def frames(model, audio):
    with Pipeline(model, channels=2) as pipeline:
        return [message for message in pipeline.push(audio) if message.type == "frame"]


def test_unlabelled_recordings_teach_the_cue_and_nothing_else(train, tmp_path):
    code, said = train(tmp_path)
    assert code == 0
    assert "Holding out 3 turn ends and 3 mid-turn pauses, in 1 recording" in said
    assert "The text model stays as it is" in said
    before, after = figures(said)
    assert before < 0.5 < 0.9 < after
    assert sorted(path.name for path in tmp_path.iterdir()) == ["lite", "weights"]  # and no audio

    old, new = (load_file(folder / "lite.safetensors") for folder in (SHIPPED_WEIGHTS, tmp_path / "weights"))
    changed = {name: (old[name] != new[name]).nonzero()[:, 0].unique().tolist() for name in old}
    assert {name: rows for name, rows in changed.items() if rows} == {
        "voice.head.1.weight": [cue.CUE],
        "voice.head.1.bias": [cue.CUE],
    }
    assert load_bundle(tmp_path / "lite").manifest.thresholds == load_bundle("lite").manifest.thresholds


def test_the_whole_model_learns_and_keeps_its_voice_detector(train, tmp_path, monkeypatch):
    monkeypatch.setattr(whole, "_HOPS", 150)
    monkeypatch.setattr(whole, "_BATCH", 2)
    monkeypatch.setattr(whole, "_SOUNDS", 1)
    monkeypatch.setattr(cue, "correct", lambda *_: None)  # which would do it all
    code, said = train(tmp_path, "--whole", "--scale", 0.25, "--weights", SHIPPED_WEIGHTS)
    assert code == 0
    before, after = figures(said)
    assert before < 0.5 < 0.9 < after
    old, new = (load_file(folder / "lite.safetensors") for folder in (SHIPPED_WEIGHTS, tmp_path / "weights"))
    assert [name for name in old if torch.equal(old[name], new[name])] == ["predictor.mimi_shares"]
    voices = (
        [frame.vad[0] for frame in frames(model, exchanges(1, 9))] for model in ("lite", tmp_path / "lite")
    )
    assert np.abs(np.subtract(*voices)).mean() < 0.03


def test_one_tape_with_transcripts_teaches_the_text_model(train, tmp_path):
    (tmp_path / "tapes").mkdir()
    tape(tmp_path / "tapes/monday", exchanges(15, 0), lost_s=100)
    code, said = train(tmp_path / "out", "--text-only", recordings=tmp_path / "tapes")
    assert code == 0
    assert "Holding out 3 turn ends and 3 mid-turn pauses, in 1 recording" in said
    assert figures(said) == [0, 1]
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["text.onnx"]


def test_the_text_model_is_read_back_as_the_runtime_runs_it():
    network, vocabulary = read_text_model(BUILT_IN)
    words = WORDS[0].split()
    log_odds = network(torch.tensor([0, *map(vocabulary.index, words)])).item()
    assert log_odds == pytest.approx(TextModel(BUILT_IN).log_odds(words), abs=1e-4)


def test_labels_are_used_file_by_file(tmp_path):
    for seed, name in enumerate(("a/same.wav", "b/same.wav", "c/listed.wav")):
        write(tmp_path / name, exchanges(1, seed)[::2], RATE // 2)
    write(tmp_path / "audio/mono.flac", exchanges(1, 3)[:, 0])
    shutil.copy(tmp_path / "b/same.wav", tmp_path / "copy.wav")
    (tmp_path / "a/same.rttm").write_text(rttm("same"))
    (tmp_path / "all.rttm").write_text(rttm("mono"))
    (tmp_path / "p.csv").write_text("file,split,start_s,end_s,label\nc/listed.wav,,1.12,,end\n")
    (tmp_path / "prices.csv").write_text("item,price\n")
    found = {
        str(visit.source.path.relative_to(tmp_path)): [(p.start_s, p.ends_turn) for p in visit.pauses]
        for visit in heard(tmp_path)
    }
    labelled = [(FIRST[1], False), (SECOND[1], True)]
    self_labelled = found.pop("b/same.wav")
    assert found == {"a/same.wav": labelled, "audio/mono.flac": labelled, "c/listed.wav": [(1.12, True)]}
    assert self_labelled != labelled
    np.testing.assert_allclose(self_labelled, labelled, atol=0.15)


def test_what_is_kept_has_no_echo_and_is_not_heard_twice(tmp_path, monkeypatch):
    audio = exchanges(3, 0)
    audio[:, 0] += echo_of(audio[:, 1], 0.03, 0.1, gain_db=-10)[: len(audio)]
    write(tmp_path / "echo.flac", audio)
    (visit,) = heard(tmp_path)
    assert [pause.ends_turn for pause in visit.pauses][-4:] == [False, True] * 2
    speech, echo = round(SECOND[0] * RATE), round((2 * EXCHANGE_S + ANSWER[0]) * RATE)
    assert np.corrcoef(visit.audio(speech, 8000), audio[speech:, 0][:8000])[0, 1] > 0.99
    assert visit.audio(echo, RATE).std() < audio[echo:, 0][:RATE].std() / 3
    monkeypatch.delattr(listening, "playing")
    assert heard(tmp_path) == [visit]


def visits_with(counts):
    return [
        Visit(
            Source(Path(str(index))),
            Path(str(index)),
            [HeardPause(2.0 * at, at % 3 == 0, 50 * at + 4, 0.5) for at in range(count)],
        )
        for index, count in enumerate(counts)
    ]


@pytest.mark.parametrize("counts", [[3] * 40, [30, 30], [1, 0, 7, 40, 22, 9], [90], [200, 1]])
def test_what_is_held_out_is_whole_recordings_or_else_the_last_part(counts):
    train, test = split(visits_with(counts), seed=0)
    assert (train.counts + test.counts).sum() == sum(counts)
    assert 0.1 < len(test.items) / sum(counts) <= 0.5
    shared = [visit for visit in train.visits if visit in test.visits]
    assert bool(shared) == (max(counts) >= 90)
    for visit in shared:
        first_held_out = next(pause for owner, pause in test.items if owner is visit)
        assert whole.Excerpts(train, test).hops[0] < first_held_out.hop


def test_a_table_that_has_a_train_split_holds_out_its_others(tmp_path):
    rows = ["file,split,start_s,end_s,label", "a.wav,train,1,,end", "b.wav,report,1,,end"]
    (tmp_path / "pauses.csv").write_text("\n".join(rows))
    assert [source.held_out for source in find_sources(tmp_path)] == [False, True]
    visits = visits_with([3, 60, 30])
    visits[1].source.held_out = True
    assert split(visits, seed=0)[1].visits == [visits[1]]


@pytest.mark.parametrize("telling", [False, True])
def test_a_correction_follows_a_real_sign_but_not_noise_and_keeps_the_level_of_holds(telling):
    torch.manual_seed(0)
    layer, ends_turn = torch.nn.Linear(60, 1), np.arange(2000) % 2 == 0
    layer.weight.data = torch.eye(1, 60)
    features = torch.randn(2000, 1, 60)
    features[ends_turn, 0, :2] += torch.tensor([1.0, 2.0 * telling])
    before = layer(features)[..., 0].detach()
    correct(layer, 0, 1.0, Examples(features[:150], before[:150], ends_turn[:150], np.arange(150) // 3))
    scores = before[150:, 0].numpy(), layer(features)[150:, 0, 0].detach().numpy()
    old, new = (auc(each, ends_turn[150:]) for each in scores)
    assert new > old + (0.1 if telling else -0.02)
    old, new = (np.quantile(each[~ends_turn[150:]], 0.85) for each in scores)
    assert new == pytest.approx(old, abs=0.4)


def test_the_verdict_is_plain():
    test = Part.of(visits_with([6] * 10))
    chance = np.random.default_rng(0).random(60)
    verdicts = {
        "is better": test.ends_turn * 1.0,
        "is no better": chance,
        "may be no better": chance + (np.arange(60) == 3),
    }
    for verdict, after in verdicts.items():
        assert verdict in str(Comparison.of("model", chance, after, test))


def test_what_cannot_be_learnt_from_is_refused_with_the_remedy(train, tmp_path):
    folder = tmp_path / "few"
    assert "is not a folder" in train(tmp_path / "out", recordings=folder)[1]
    write(folder / "a.wav", exchanges(1, 0))
    code, said = train(tmp_path / "out", recordings=folder)
    assert code == 1
    assert "found 1 turn ends and 1 mid-turn pauses, in 1 recording(s): fine-tuning needs 15 of each" in said
    assert "give another -o" in train(tmp_path, "--weights", tmp_path / "weights")[1]
    assert "leave out DATA" in train(tmp_path, "--whole", tmp_path)[1]
    write(folder / "b.wav", exchanges(1, 0)[:, 0])
    with pytest.raises(InputError, match=r"b\.wav has no labels and no channel"):
        heard(folder)
