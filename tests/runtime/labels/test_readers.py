"""Every kind of corpus comes out as a `Conversation`."""

import lzma

import numpy as np
import soundfile

from tests.support.speech import one_turn
from vap_edge.labels.annotations import Segment
from vap_edge.labels.pauses import Pause
from vap_edge.labels.readers import read_conversations


def test_a_switchboard_call_has_words_activity_and_pauses(tmp_path):
    rows = ["call\tspeaker\tstart\tend\tword", "7\tB\t2\t4\tyes", "7\tA\t0\t1\thi", "7\tA\t1\t2\t[noise]"]
    (tmp_path / "a.tsv.xz").write_bytes(lzma.compress("\n".join(rows).encode()))
    (call,) = read_conversations([tmp_path / "a.tsv.xz"])
    assert (call.corpus, call.name, call.audio) == ("switchboard", "7", None)
    assert call.words == ([Segment(0, 1, "hi")], [Segment(2, 4, "yes")])
    assert (call.activity.sum(axis=0).tolist(), call.pauses) == ([50, 100], [Pause(1, np.inf, True)])


def test_a_table_gives_each_recording_as_it_is_with_its_pauses(tmp_path):
    (tmp_path / "orders").mkdir()
    soundfile.write(tmp_path / "orders/a.wav", one_turn(), 16_000, "FLOAT")
    (tmp_path / "a.csv").write_text("file,split,start_s,end_s,label\norders/a.wav,train,2,,end")
    (order,) = read_conversations([tmp_path / "a.csv"], "train")
    assert (order.corpus, order.name, order.pauses) == ("orders", "a", [Pause(2, np.inf, True)])
    assert np.array_equal(order.audio[:, 0], one_turn())


def test_a_textgrids_words_go_to_their_sides_and_an_rttm_file_has_none(tmp_path):
    tiers = '"IntervalTier" "Agent" 0 4 1 2 4 "yes"\n"IntervalTier" "User" 0 4 1 0 1 "hi there"'
    (tmp_path / "a.TextGrid").write_text(f'"ooTextFile" "TextGrid" 0 4 <exists> 2\n{tiers}')
    (tmp_path / "b.rttm").write_text("SPEAKER b 1 0 1 <NA> <NA> user")
    worded, timed = read_conversations([tmp_path])
    assert worded.words == ([Segment(0, 1, "hi there")], [Segment(2, 4, "yes")])
    assert timed.words is None
