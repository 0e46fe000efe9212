import numpy as np
import pytest

from tests.support.groups import chronogram
from vap_edge.errors import InputError
from vap_edge.spedo.chronogram import read_chronograms


def write(path, *rows):
    path.write_text("".join(f"SPEAKER {r} 1 {a} {n} <NA> <NA> {who} <NA> <NA>\n" for r, who, a, n in rows))
    return path


def test_unsorted_and_overlapping_rows_give_the_clean_chronogram(tmp_path):
    rows = [("x", "b", 0.3, 0.2), ("x", "a", 0.1, 0.2), ("x", "a", 0, 0.2), ("x", "c", 9, 0)]
    (found,) = read_chronograms([write(tmp_path / "x.rttm", *rows)])
    assert found.participants == ("a", "b")
    assert np.array_equal(found.active, chronogram("###..", "...##").active)


def test_what_is_written_reads_back(tmp_path):
    talk = chronogram(".##..#", "#..###")
    (tmp_path / "talk.RTTM").write_text("".join(talk.rttm()))
    (tmp_path / "notes.txt").write_text("not an annotation")
    (found,) = read_chronograms([tmp_path])
    assert found[:2] == talk[:2]
    assert np.array_equal(found.active, talk.active)


def test_files_are_separate_conversations_unless_they_are_together(tmp_path):
    paths = [write(tmp_path / f"{name}.rttm", ("x", "voice", 0, 1)) for name in ("left", "right")]
    assert len(read_chronograms(paths)) == 2
    (joined,) = read_chronograms(paths, together=True)
    assert joined.participants == ("right/voice", "voice")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([("x", "a", 1e12, 1)], "too long"),
        ([("x", "a", 1e308, 1e308)], "too long"),
        ([(f"x{n}", "a", 3e6, 1) for n in range(40)], "give fewer"),
        ([("x", "a", 1, 0)], "nobody speaks"),
    ],
)
def test_what_memory_or_the_model_could_not_hold_is_refused(tmp_path, rows, cause):
    with pytest.raises(InputError, match=cause):
        read_chronograms([write(tmp_path / "x.rttm", *rows)])
