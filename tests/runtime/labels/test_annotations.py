import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vap_edge.errors import InputError
from vap_edge.labels import annotations
from vap_edge.labels.annotations import Segment, activity, bridge, read_annotations, runs

RTTM = """\
SPEAKER talk 1 0.5 1.5 <NA> <NA> Zoë <NA> <NA>
SPEAKER talk 1 2.0 0.5 <NA> <NA> bob <NA> <NA>
SPEAKER talk 1 3.0 1.0 <NA> <NA> Zoë <NA> <NA>
"""
SPOKEN = {"talk": {"Zoë": [(0.5, 2.0), (3.0, 4.0)], "bob": [(2.0, 2.5)]}}
TIERS = {
    "Zoë": [(0, 0.5, ""), (0.5, 2, 'say ""3 = 4""!\n5 [6]'), (2, 3, "sil"), (3, 4, "12")],
    "bob": [(0, 2, " "), (2, 2.5, "#"), (2.5, 4, "")],
}


def textgrid(short=False):
    def line(label, value):
        return f"{value}\n" if short else f"    {label} = {value} \n"

    def heading(text):
        return "" if short else f"{text}:\n"

    span = line("xmin", 0) + line("xmax", 4)
    text = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n' + span
    text += ("<exists>\n" if short else "tiers? <exists>\n") + line("size", 3) + heading("item []")
    for tier, (name, intervals) in enumerate(TIERS.items(), 1):
        text += heading(f"item [{tier}]") + line("class", '"IntervalTier"') + line("name", f'"{name}"') + span
        text += line("intervals: size", len(intervals))
        for number, (start, end, words) in enumerate(intervals, 1):
            text += heading(f"intervals [{number}]")
            text += line("xmin", start) + line("xmax", end) + line("text", f'"{words}"')
    text += line("class", '"TextTier"') + line("name", '"bells"') + span + line("points: size", 1)
    return text + line("number", 1.5) + line("mark", '"ding"')


def read(folder, text, encoding="utf-8"):
    path = folder / "talk.txt"
    path.write_bytes(text.encode(encoding))
    return {
        recording: {name: sorted(segment[:2] for segment in said) for name, said in speakers.items()}
        for recording, speakers in read_annotations(path).items()
    }


@pytest.mark.parametrize("text", [RTTM, textgrid(), textgrid(short=True)], ids=["rttm", "long", "short"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends_change_nothing(tmp_path, text, encoding, newline):
    assert read(tmp_path, text.replace("\n", newline), encoding) == SPOKEN


@pytest.mark.parametrize(
    "text",
    [
        RTTM.replace(" ", "\t"),
        RTTM.replace(" ", "   ").replace("\n", " \n\n"),
        RTTM.replace("talk ", "talk\t"),
        ";; made today\n# SPEAKER old 1 0 9 <NA> <NA> x\n" + RTTM.replace("\n", " ;; checked\n"),
        "SPKR-INFO talk 1 <NA> <NA> <NA> unknown bob <NA> <NA>\n" + RTTM,
        "".join(reversed(RTTM.splitlines(keepends=True))),
        RTTM.replace(" <NA> <NA>\n", "\n"),
        RTTM.replace(" <NA> <NA>\n", " 0.93 <NA>\n"),
        RTTM.replace("SPEAKER", "\ufeffSPEAKER"),
        textgrid(short=True).replace("<exists>", "<exists> ! 2 people"),
        textgrid().replace('"bob"', '"bob - words"'),
    ],
)
def test_files_as_people_save_them_give_the_clean_result(tmp_path, text):
    assert read(tmp_path, text) == SPOKEN


def test_a_file_may_hold_several_recordings(tmp_path):
    both = read(tmp_path, RTTM + RTTM.replace("talk", "chat"))
    assert both == {**SPOKEN, "chat": SPOKEN["talk"]}


def test_tabs_let_a_name_hold_a_space(tmp_path):
    assert "Bob Ray" in read(tmp_path, RTTM.replace(" ", "\t").replace("bob", "Bob Ray"))["talk"]


def test_a_textgrid_keeps_its_text(tmp_path):
    (tmp_path / "a.TextGrid").write_text(textgrid(), "utf-8")
    assert read_annotations(tmp_path / "a.TextGrid")["a"]["Zoë"][0].text == 'say "3 = 4"!\n5 [6]'


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        ("2.0 0.5", "2,0 0,5", "2,0"),
        ("2.0 0.5", "2.0 -0.5", "-0.5"),
        ("2.0 0.5", "nan 0.5", "nan"),
        ("2.0 0.5", "2.0 1e999", "1e999"),
        ("<NA> <NA> bob <NA> <NA>", "", "expected 'SPEAKER"),
        ("bob", "Speaker 2", "without spaces"),
        ("bob <NA> <NA>", "Bob Ray", "without spaces"),
        ("talk 1 2.0", "my talk 1 2.0", "without spaces"),
        ("bob", "<NA>", "no speaker"),
    ],
)
def test_a_bad_row_is_named_by_file_and_line(tmp_path, good, bad, cause):
    with pytest.raises(InputError, match=rf"talk\.txt:2: .*{cause}"):
        read(tmp_path, RTTM.replace(good, bad))


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        ("xmax = 2.5", "xmax = 2,5", "2,5"),
        ("xmax = 2.5", "xmax = soon", "soon"),
        ("xmax = 2.5", "xmax = 1", "before"),
    ],
)
def test_a_bad_interval_is_named_by_file_and_line(tmp_path, good, bad, cause):
    line = textgrid().partition(good)[0].count("\n") + 1
    with pytest.raises(InputError, match=rf"talk\.txt:{line}: .*{cause}"):
        read(tmp_path, textgrid().replace(good, bad))


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        (textgrid()[:-30], "utf-8", "ends too soon"),
        (textgrid().replace("size = 3", "size = 2", 1), "utf-8", "sizes"),
        (textgrid().replace('"TextGrid"', '"Pitch"'), "utf-8", "give a TextGrid"),
        ("ooBinaryFile\x08TextGrid", "utf-8", "Save as text file"),
        (RTTM, "latin-1", ":1: not UTF-8"),
        ("", "utf-8", "no SPEAKER rows"),
    ],
)
def test_other_files_are_refused_with_the_cause(tmp_path, text, encoding, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text, encoding)


def test_a_file_over_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(annotations, "MAX_FILE_BYTES", 100)
    with pytest.raises(InputError, match="split it"):
        read(tmp_path, RTTM)


@given(
    st.sampled_from([RTTM, textgrid(), textgrid(short=True)]),
    st.integers(0, 600),
    st.integers(0, 9),
    st.text(),
)
def test_damage_gives_a_result_or_an_input_error(tmp_path_factory, text, place, cut, junk):
    with contextlib.suppress(InputError):
        found = read(tmp_path_factory.getbasetemp(), text[:place] + junk + text[place + cut :])
        assert all(a <= b for speakers in found.values() for said in speakers.values() for a, b in said)


@given(st.lists(st.tuples(st.integers(0, 400), st.integers(0, 100))))
def test_a_frame_is_active_when_its_middle_is_in_a_segment(spans_cs):
    segments = [Segment(start / 100, start / 100 + length / 100) for start, length in spans_cs]
    expected = [any(a <= 10 * frame + 5 < a + n for a, n in spans_cs) for frame in range(45)]
    assert activity(segments, 10, 45).tolist() == expected


def test_only_short_gaps_between_speech_are_bridged():
    active = np.array([mark == "#" for mark in ".#..#...#."])
    assert runs(bridge(active, 2)).tolist() == [[1, 5], [8, 9]]
    assert not bridge(np.zeros(3, bool), 2).any()
