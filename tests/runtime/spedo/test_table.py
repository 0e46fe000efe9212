import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.groups import chronograms, meeting
from vap_edge.errors import InputError
from vap_edge.spedo.fitting import Recipe, fit
from vap_edge.spedo.table import interpolate, load_table, table_json

BIGRAM = {".0": 0.02, "#0": 0.95, ".1": 0.005, "#1": 0.8, ".2": 0.001, "#2": 0.7}


def by_hand(folder, contexts=BIGRAM, encoding="utf-8", **fields):
    path = folder / "table.json"
    path.write_text(
        json.dumps({"format_version": 1, "order": 2, "kmax": 3, "contexts": contexts} | fields), encoding
    )
    return path


def chances(table, talk):
    return table.probabilities[table.tree.find(table.coding.keys(talk.active))]


def test_the_papers_bigram_is_six_probabilities():
    written = json.loads(table_json(fit([meeting(0)], Recipe(order=2, kmax=3))))
    assert written["contexts"].keys() == BIGRAM.keys()


@given(chronograms(), st.integers(1, 12), st.integers(1, 12), st.booleans(), st.integers(1, 3))
@settings(max_examples=40)
def test_a_saved_table_gives_the_same_chances(tmp_path_factory, talk, order, kmax, backoff, horizons):
    recipe = Recipe(
        order=order, kmax=kmax, skip=1, backoff=backoff, min_count=2, bridge_frames=3, horizons=horizons
    )
    table, path = fit([talk], recipe, note='a "note"\n'), tmp_path_factory.getbasetemp() / "saved.json"
    path.write_text(table_json(table))
    loaded = load_table(path)
    assert (loaded.skip, loaded.bridge_frames, loaded.note) == (1, 3, table.note)
    assert np.allclose(chances(loaded, meeting(0, 60)), chances(table, meeting(0, 60)), rtol=5e-3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_longest_context_in_a_table_written_by_hand_applies(tmp_path, encoding):
    table = load_table(by_hand(tmp_path, {"": 0.1, "#0  .0": 0.4, "#0": 1}, encoding, order=4))
    keys = table.coding.keys(np.array([[False, True, False, False, False]]))
    assert table.probabilities[table.tree.find(keys[0]), 0] == pytest.approx([0.1, 0.1, 1, 0.4, 0.1])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"contexts": {**BIGRAM, "#1": 80}}, "'#1'.*from 0 to 1"),
        ({"contexts": {**BIGRAM, "#1": float("nan")}}, "'#1'.*from 0 to 1"),
        ({"contexts": {**BIGRAM, "#1": [0.8, 0.7]}}, "'#1'.*give 1"),
        ({"contexts": {**BIGRAM, "#3": 0.5}}, "from 0 to 2"),
        ({"contexts": {**BIGRAM, "#0 #0": 0.5}}, "order of 2"),
        ({"contexts": {**BIGRAM, " #1": 0.5}}, "twice"),
        ({"contexts": {".0": 0.5}}, "match no context"),
        ({"contexts": {}}, "match no context"),
        ({"format_version": 2}, "upgrade"),
        ({"order": 10**6}, "give 1 to 21"),
        ({"bridge_s": 0.25}, "multiple of 0.1"),
        ({"skips": 1}, "skips"),
    ],
)
def test_a_mistake_in_a_table_is_named(tmp_path, change, cause):
    with pytest.raises(InputError, match=rf"table\.json.*{cause}"):
        load_table(by_hand(tmp_path, **change))


@pytest.mark.parametrize("fields", [{}, {"bridge_s": 0}])
def test_a_stored_table_does_not_take_on_the_default_bridge(tmp_path, fields):
    assert load_table(by_hand(tmp_path, **fields)).bridge_frames == 0


def test_a_line_that_was_pasted_twice_is_refused(tmp_path):
    path = by_hand(tmp_path)
    path.write_text(path.read_text().replace('"#0"', '"#0": 0.5, "#0"'))
    with pytest.raises(InputError, match="twice"):
        load_table(path)


@given(st.integers(1, 12), st.integers(1, 12), st.booleans())
@settings(max_examples=20)
def test_interpolation_is_the_mean_after_every_history(order, other_order, backoff):
    one = fit([meeting(0)], Recipe(order=order, min_count=20, backoff=backoff))
    other = fit([meeting(1)], Recipe(order=other_order, min_count=5))
    mean = 0.25 * chances(one, meeting(2)) + 0.75 * chances(other, meeting(2))
    assert np.allclose(chances(interpolate([one, other], [1, 3]), meeting(2)), mean)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"kmax": 3}, r"kmax \(2 and 3\).*--kmax"),
        ({"skip": 1}, r"skip \(0 and 1\).*--skip"),
        ({"bridge_frames": 0}, r"bridge \(0 and 0.2\).*--bridge"),
    ],
)
def test_unlike_tables_are_not_interpolated(change, cause):
    with pytest.raises(InputError, match=f"differ in {cause}"):
        interpolate([fit([meeting(0)], Recipe(order=2, **options)) for options in ({}, change)], [1, 1])
