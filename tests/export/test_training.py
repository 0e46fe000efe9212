"""The real recipe on a corpus of a few seconds."""

import lzma
from functools import partial

import numpy as np
import pytest
import soundfile
import torch

from tests.support.speech import dialogue, one_turn
from vap_edge import Pipeline
from vap_edge.errors import InputError
from vap_edge_export.cli import main
from vap_edge_export.network.lite import LiteEncoder
from vap_edge_export.network.mimi import Mimi, MimiEncoder
from vap_edge_export.network.timing import TimingPredictor
from vap_edge_export.training import corpus as corpus_module
from vap_edge_export.training import loop, trainer
from vap_edge_export.training.batches import Batches, draw_dialogue, draw_speech
from vap_edge_export.training.corpus import CorpusLoader
from vap_edge_export.training.dialogues import dialogue as draw_call
from vap_edge_export.training.effects import raised
from vap_edge_export.training.losses import EncoderStudent, predictor_loss, shift_odds
from vap_edge_export.training.probe import fit_head
from vap_edge_export.training.scenes import Scene, speech_scene
from vap_edge_export.training.script import write_script
from vap_edge_export.training.selection import SelectionSet

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """What must not be opened is absent or is no audio: the `report` recording, and the lobby's files."""
    root = tmp_path_factory.mktemp("data")
    noise = np.random.default_rng(0).normal(0, 0.1, 16_000)
    files = dict.fromkeys(("noise/scenes/a", "noise/music/a", "noise/events/a", "rooms/a"), noise)
    files |= dict.fromkeys(("speech/librispeech/a", "speech/words/no/a", "speech/words/yes/b"), one_turn())
    files |= {f"speech/task/{split}": dialogue()[:96_000, 0] for split in ("train", "select")}
    for name, audio in (files | {"own/a": dialogue()}).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(root / f"{name}.flac", audio, 16_000)
    pauses = ("1.6,1.9,hold", "2.95,3.4,hold", "4.2,,end", "5.1,,end")
    rows = [
        f"task/{split}.flac,{split},{pause}" for split in ("train", "select", "report") for pause in pauses
    ]
    (root / "speech/pauses.csv").write_text("\n".join(["file,split,start_s,end_s,label", *rows]))

    words = ["conversation\tspeaker\tstart\tend\tword"]
    for turn in range(8):
        for index, word in enumerate(["so", "um", "we", "[noise]", "went", "to", "the", "coast"]):
            start = 4 * turn + 0.3 * index + 0.4 * (index > 1)
            words.append(f"1\t{'AB'[turn % 2]}\t{start:.2f}\t{start + 0.3:.2f}\t{word}")
    (root / "switchboard").mkdir()
    (root / "switchboard/train.words.tsv.xz").write_bytes(lzma.compress("\n".join(words).encode()))
    for name in ("speech/words/yes/0a.opus", "noise/events/dog/5-1.opus", "rooms/DomesticLivingRoom.flac"):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text("held out")
    return root


@pytest.fixture(scope="module", autouse=True)
def one_line_for_any_text():
    """Piper's voices would have to be downloaded."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(corpus_module, "speak_with_piper", lambda *_: one_turn()[:40_000])
        yield


def load(data, recordings):
    return CorpusLoader(data, data / "cache", recordings=data / recordings, scale=0.001).load()


@pytest.fixture(scope="module")
def corpus(data):
    return load(data, "own")


def test_the_script_alternates_what_was_said_before_ends_and_holds(data):
    script = write_script(data, 40)
    assert [line.ends_turn for line in script] == [True, False] * 20
    assert {"went to the coast.", "so um"} <= {line.text for line in script}
    assert write_script(data, 10) == script[:10]


def test_every_corpus_gives_as_many_ends_as_holds(corpus):
    rng = np.random.default_rng(0)
    assert len(corpus.banks["own"].ends) == 3 * len(corpus.banks["own"].holds)
    for name in ("own", "task", "piper"):
        scenes = [speech_scene(rng, [corpus.banks[name]], [], 462) for _ in range(400)]
        cues = [scene.cue[np.isclose(scene.cue_weight, corpus.banks[name].trust)] for scene in scenes]
        assert np.concatenate(cues).mean() == pytest.approx(0.5, abs=0.06)


def test_backchannels_and_claims_are_taught_as_such_while_they_sound(corpus):
    rng = np.random.default_rng(0)
    for banks, claim in ((corpus.backchannels, 0), (corpus.claims, 1)):
        for clip in (bank.clips[0] for bank in banks):
            scene = Scene(400)
            end = scene.lay_whole(rng, clip, 50)
            taught = np.flatnonzero(scene.claim_weight)
            assert (taught[0], taught[-1]) == pytest.approx((50, end + 3), abs=3)
            assert (scene.claim[taught] == claim).all()


def test_own_recordings_reach_the_predictor(corpus):
    ((call, user),) = corpus.own_calls
    rng, frames = np.random.default_rng(0), len(call.activity)
    drawn = [draw_call(rng, corpus, frames) for _ in range(10)]
    scene = next(scene for scene, activity in drawn if np.array_equal(activity, call.activity))
    np.testing.assert_allclose(scene.audio[640:-640], user.samples[640:-640], atol=1e-6)


def test_the_chance_of_a_shift_rises_with_the_cue_and_the_silence_and_ignores_a_late_cue():
    cue, silent_hops = torch.tensor([[-2.0], [2.0]]).repeat(1, 60), torch.arange(60).expand(2, -1)
    cue[:, 10:] *= -1
    odds = shift_odds(cue, silent_hops)
    assert (odds[1] > odds[0]).all()
    assert (odds.diff()[:, 3:] > 0).all()


def test_a_raised_voice_is_higher_and_no_shorter():
    tone = np.sin(2 * np.pi * 200 * np.arange(16_000) / 16_000).astype(np.float32)
    higher = raised(tone, 1.5)
    assert (len(higher), np.abs(np.fft.rfft(higher)).argmax()) == (16_000, pytest.approx(300, abs=3))


def test_an_interrupted_run_ends_as_an_unbroken_one_does(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_SAVE_EVERY", 2)

    def train(name, stop_at=None):
        def batches(steps):
            for step, batch in zip(steps, Batches(corpus, draw_speech, 2, (0, 0), CPU)(steps), strict=True):
                if step == stop_at:
                    raise KeyboardInterrupt
                yield batch

        torch.manual_seed(0)
        student = EncoderStudent(LiteEncoder(32, (1, 2)))
        loop.fit(student, lambda batch: student.loss(batch, None), batches, 5, tmp_path / name)
        return student.state_dict()

    with pytest.raises(KeyboardInterrupt):
        train("broken.pt", stop_at=3)
    torch.testing.assert_close(train("broken.pt"), train("whole.pt"), rtol=0, atol=0)


def test_the_predictor_learns(corpus, tmp_path):
    (batch,) = Batches(corpus, draw_dialogue, 2, (0, 0), CPU)(range(1))
    batch["user"] = (12 * batch["activity"][..., :1] - 6).expand(-1, -1, 3)
    predictor = TimingPredictor()
    loss = partial(predictor_loss, predictor)
    before = loss(batch)
    loop.fit(predictor, loss, lambda steps: (batch for _ in steps), 30, tmp_path / "predictor.pt")
    assert loss(batch) < before - 2


def test_a_head_on_frozen_features_teaches_the_small_encoder(corpus, data):
    torch.manual_seed(0)
    teacher, selection = MimiEncoder(Mimi(layers=0)), SelectionSet.read(data / "speech/pauses.csv")
    for weight in teacher.mimi.parameters():
        weight *= 3 if weight.dim() > 1 else 0  # so that sound gets through a network that is not trained
    batches = list(Batches(corpus, draw_speech, 1, (0, 0), CPU)(range(4)))
    head = fit_head(teacher, batches, selection)
    teacher.head.load_state_dict(head)
    student = EncoderStudent(LiteEncoder(32, (1, 2)))
    student.loss(batches[0], teacher).backward()
    assert all(weight.grad.isfinite().all() and weight.grad.any() for weight in student.parameters())


def test_the_command_makes_a_working_bundle_and_will_not_mix_settings(data, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(trainer, "_BATCH", 2)
    options = [
        data,
        "-o",
        tmp_path,
        "--cache",
        data / "cache",
        "--no-mimi",
        "--scale",
        0.001,
        "--device",
        "cpu",
    ]
    assert main(["train", *map(str, options)]) == 0
    with Pipeline(tmp_path / "lite", config={"text_model": str(tmp_path / "text.onnx")}) as pipeline:
        assert sum(message.type == "frame" for message in pipeline.push(one_turn()[:16_000])) == 25
    assert main(["train", *map(str, options), "--seed", "1"]) == 1
    assert "repeat those options" in capsys.readouterr().err


def test_own_recordings_need_two_channels(data):
    with pytest.raises(InputError, match=r"a\.flac has 1 channel"):
        load(data, "speech/librispeech")
