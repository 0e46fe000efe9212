"""The turn-state table, driven by made-up evidence."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vap_edge.config.decisions import DecisionSettings
from vap_edge.turns.decider import Decider
from vap_edge.turns.evidence import Evidence

HOPS_S = [0.02, 0.04, 0.1, 0.2]
DEFAULTS = DecisionSettings()


class Scene:
    def __init__(self, hop_s=0.04, head="stereo", settings=DEFAULTS):
        self.decider = Decider(settings, hop_s)
        self.hop_s = hop_s
        self.head = head
        self.t = 0.0

    def hop(self, user=0.0, agent=0.0, flag=False, shift=0.45, nod=0.0, mm_hm=0.5, **flags):
        """The defaults are a model with no opinion."""
        self.t = round(self.t + self.hop_s, 6)
        opinions = {
            "stereo": (shift, mm_hm, nod),
            "mono": (shift, 0.0, None),
            "backchannel": (None, 0.0, nod),
        }
        return self.decider.step(Evidence(self.t, user, agent, *opinions[self.head], flag, **flags))

    def play(self, seconds, **cues):
        """The decisions, without the starts and ends of speech."""
        events = [event for _ in range(max(round(seconds / self.hop_s), 1)) for event in self.hop(**cues)]
        self.last = [event for event in events if not event.type.startswith("speech")]
        return [event.type for event in self.last]


@pytest.fixture(params=HOPS_S)
def scene(request):
    return Scene(request.param)


@pytest.mark.parametrize("head", ["stereo", "mono"])
def test_the_model_ends_a_turn_but_only_in_silence(scene, head):
    scene.head = head
    assert scene.play(2, user=1, shift=0.1) == []
    assert scene.play(0.4, user=1, shift=0.9) == ["prepare"]
    assert scene.play(5, shift=0.9) == ["take_turn"]
    assert (scene.last[0].reason, scene.last[0].t) == ("model", 2.8)


@pytest.mark.parametrize("head", ["stereo", "mono", "backchannel"])
def test_the_timeout_stands_behind_the_model(scene, head):
    scene.head = head
    scene.play(2, user=1)
    assert scene.play(5, shift=0.0) == (["take_turn"] if head == "backchannel" else ["hold", "take_turn"])
    assert scene.last[-1].reason == "timeout"
    assert 3.5 <= scene.last[-1].t < 3.5 + scene.hop_s


def test_each_pause_is_held_once(scene):
    for _ in range(3):
        assert scene.play(1, user=1, shift=0.1) == []
        assert scene.play(1, shift=0.1) == ["hold"]


def test_a_short_yes_gives_exactly_one_take_turn(scene):
    assert scene.play(0.2, user=1) + scene.play(30) == ["take_turn"]


def test_clicks_neither_start_a_turn_nor_hold_off_its_end():
    scene = Scene()

    def clicks():
        return [kind for _ in range(10) for kind in scene.play(0.04, user=1) + scene.play(0.3)]

    assert clicks() == []
    scene.play(1, user=1)
    scene.play(0.3)
    assert clicks() == ["take_turn"]


def test_an_offer_that_is_never_taken_wedges_nothing(scene):
    assert scene.play(1, user=1) + scene.play(60) == ["take_turn"]
    assert scene.play(1, user=1) + scene.play(2) == ["cancel", "take_turn"]
    assert scene.play(1, agent=1) + scene.play(5) == []
    assert scene.decider.state == "idle"


def test_prepare_is_cancelled_when_the_user_goes_on(scene):
    assert scene.play(0.4, user=1, shift=0.55) == ["prepare"]
    assert scene.play(2, user=1, shift=0.1) == ["cancel"]
    assert scene.play(0.4, shift=0.55) == ["prepare"]
    assert scene.play(0.2, user=1, shift=0.1) == ["cancel"]


def test_a_shift_that_stays_high_through_long_speech_is_no_flood_of_prepare(scene):
    scene.play(10, user=1, shift=0.9)
    assert [event.type for event in scene.last] == ["prepare", "cancel"] * 5
    pairs = itertools.pairwise(event.t for event in scene.last)
    assert min(later - earlier for earlier, later in pairs) >= DEFAULTS.prepare_expiry_s - 1e-6


@pytest.mark.parametrize("head", ["stereo", "backchannel"])
def test_backchannels_are_spaced_and_do_not_take_the_floor(scene, head):
    scene.head = head
    assert scene.play(6, user=1, nod=0.9) == ["backchannel"] * 2
    assert scene.play(0.4, user=1, agent=1) + scene.play(2, user=1) == []
    assert scene.decider.state == "user"


@pytest.mark.parametrize("agent", [{"agent": 1}, {"flag": True}])
class TestOverTheAgent:
    def test_a_mm_hm_or_a_bang_gives_resume(self, scene, agent):
        scene.play(2, **agent)
        # Even where the model takes it for a turn.
        assert scene.play(0.3, user=1, shift=0, mm_hm=0, **agent) + scene.play(2, **agent) == [
            "duck",
            "resume",
        ]
        assert scene.play(5) == []

    def test_an_interruption_ducks_within_200_ms_and_yields_within_a_second(self, scene, agent):
        scene.play(2, **agent)
        # Even where the model takes it for a backchannel.
        assert scene.play(1, user=1, shift=0.45, mm_hm=1, **agent) == ["duck", "yield_turn"]
        assert scene.last[0].t <= 2.2
        assert scene.play(4, user=1, **agent) == []
        assert scene.play(0.6, user=1) + scene.play(2) == ["take_turn"]

    def test_the_model_calls_an_interruption_sooner(self, scene, agent):
        scene.play(2, **agent)
        assert scene.play(0.6, user=1, shift=0.1, mm_hm=0, **agent) == ["duck", "yield_turn"]

    def test_an_answer_over_the_last_word_is_a_turn(self, scene, agent):
        scene.play(2, **agent)
        assert scene.play(0.2, user=1, **agent) + scene.play(0.2, user=1) + scene.play(3) == [
            "duck",
            "yield_turn",
            "take_turn",
        ]

    def test_a_prompt_reply_is_an_ordinary_turn(self, scene, agent):
        scene.play(2, **agent)
        assert scene.play(0.2, user=1) + scene.play(3) == ["take_turn"]

    def test_an_agent_that_ignores_yield_turn_gets_the_floor_back(self, scene, agent):
        scene.play(2, **agent)
        assert scene.play(2, user=1, **agent) + scene.play(3, **agent) == ["duck", "yield_turn"]
        assert scene.decider.state == "agent"

    def test_an_agent_that_talks_over_the_user_is_asked_to_stop(self, scene, agent):
        scene.play(2, user=1)
        assert scene.play(3, user=1, **agent) == ["duck", "yield_turn"]


def test_a_mm_hm_in_the_agents_pause_is_no_turn():
    scene = Scene()
    assert scene.play(2, agent=1) + scene.play(0.3, user=1) + scene.play(2, agent=1) + scene.play(5) == []


def test_a_sound_that_is_never_surely_speech_is_no_turn_and_stops_nothing(scene):
    assert scene.play(3, user=0.55) + scene.play(5) == []
    assert scene.decider.ignored_s["unsure"] == pytest.approx(3, abs=scene.hop_s)
    scene.play(1, agent=1)
    assert scene.play(3, user=0.55, agent=1) + scene.play(5) == ["duck", "resume"]
    assert scene.play(1, user=1) + scene.play(2) + scene.play(1, user=0.55) + scene.play(5) == ["take_turn"]


def test_such_sounds_do_not_hold_off_the_end_of_a_turn(scene):
    scene.play(1, user=1)
    assert [kind for _ in range(4) for kind in scene.play(0.6) + scene.play(0.2, user=0.55)] == ["take_turn"]


def test_background_talk_neither_starts_holds_nor_stops_a_turn(scene):
    talk = {"user": 1, "background": True}
    assert scene.play(4, **talk) + scene.play(1, user=1) + scene.play(2, **talk) == ["take_turn"]
    assert scene.play(4, agent=1, **talk) + scene.play(4, **talk) == []
    assert scene.decider.ignored_s == {"background": pytest.approx(14), "absent": 0, "unsure": 0}


@pytest.mark.parametrize(("silence_s", "withdrawn"), [(0, ["speech_end"]), (2, ["cancel"])])
def test_with_nobody_there_nothing_is_a_turn(scene, silence_s, withdrawn):
    scene.play(1, user=1)
    if silence_s:
        scene.play(silence_s)
    assert [event.type for event in scene.decider.set_presence(False, scene.t)] == withdrawn
    assert scene.play(2, user=1) + scene.play(3) + scene.play(2, user=1, agent=1) + scene.play(3) == []
    assert scene.decider.ignored_s["absent"] == pytest.approx(4)
    assert scene.decider.set_presence(True, scene.t) == []
    assert scene.play(1, user=1) + scene.play(2) == ["take_turn"]


@pytest.mark.parametrize("agent", [{"agent": 1}, {"flag": True}])
@pytest.mark.parametrize(("early_s", "turns"), [(0.2, 1), (0.4, 1), (1.0, 0)])
def test_a_word_that_ends_just_before_the_question_does_is_its_answer(scene, agent, early_s, turns):
    scene.play(2, **agent)
    events = scene.play(0.4, user=1, **agent) + scene.play(early_s, **agent) + scene.play(3)
    assert events == ["duck", "resume"] + ["take_turn"] * turns


class TestAModelThatHearsClaims:
    @pytest.fixture
    def scene(self):
        scene = Scene(settings=DecisionSettings(short_claim_threshold=0.5))
        scene.play(2, agent=1)
        return scene

    @pytest.mark.parametrize(("mm_hm", "verdict"), [(0.4, "yield_turn"), (0.6, "resume")])
    def test_one_word_is_judged_as_it_ends(self, scene, mm_hm, verdict):
        assert scene.play(0.2, user=1, agent=1, mm_hm=1 - mm_hm) == ["duck"]
        assert scene.play(0.2, user=1, agent=1, mm_hm=mm_hm) + scene.play(3, agent=1) == [verdict]

    def test_a_word_in_the_agents_pause_stops_it_as_it_goes_on(self, scene):
        assert scene.play(0.28, user=1, mm_hm=0) + scene.play(0.12) == []
        assert scene.play(0.08, agent=1) == ["duck", "yield_turn"]

    @pytest.mark.parametrize(("doubt_s", "verdict"), [(0.2, "yield_turn"), (1, "resume")])
    def test_a_word_that_may_be_echo_waits_for_that_doubt_to_pass(self, scene, doubt_s, verdict):
        assert scene.play(0.4, user=1, agent=1, mm_hm=0, maybe_echo=True) == ["duck"]
        assert scene.play(doubt_s, agent=1, maybe_echo=True) + scene.play(2, agent=1) == [verdict]

    @pytest.mark.parametrize(("mm_hm", "events"), [(0, ["duck", "yield_turn"]), (1, [])])
    def test_a_word_after_which_the_agent_had_seemed_to_finish_is_judged_too(self, scene, mm_hm, events):
        assert scene.play(0.2) + scene.play(0.24, user=1, mm_hm=mm_hm) + scene.play(0.2) == []
        assert scene.play(0.4, agent=1) == events

    def test_the_agent_may_nod_later_in_the_turn_that_such_a_word_began(self, scene):
        assert scene.play(0.2) + scene.play(3, user=1, mm_hm=0) + scene.play(0.4, user=1, agent=1) == []

    def test_a_backchannel_that_outlasts_the_agent_is_an_answer_and_no_interruption(self, scene):
        events = scene.play(0.2, user=1, agent=1, mm_hm=1) + scene.play(0.2, user=1, mm_hm=1) + scene.play(3)
        assert events == ["duck", "resume", "take_turn"]


def test_lost_audio_is_not_silence(scene):
    scene.play(1, user=1)
    for _ in range(5):
        assert scene.play(1.2) == scene.decider.lose_audio(scene.t) == []
    assert scene.play(2) == ["take_turn"]


def test_a_muted_microphone_is_not_silence(scene):
    scene.play(1, user=1)
    assert scene.play(0.4) + scene.play(5, muted=True) + scene.play(1.2) == []
    assert scene.play(0.4) == ["take_turn"]


# What each event may do to the state. An event that is missing here leaves it as it is.
TABLE = {
    "take_turn": {"user": "offered"},
    "cancel": {"user": "user", "offered": "user"},
    "duck": {"agent": "overlap"},
    "yield_turn": {"overlap": "user"},
    "resume": {"overlap": "agent"},
    **{cue: {"user": "user"} for cue in ("prepare", "hold", "backchannel")},
}
WITHOUT_AN_EVENT = {
    "idle": {"user", "agent"},
    "user": {"agent"},
    "offered": {"agent"},
    "agent": {"idle", "user"},
}

levels = st.sampled_from([0.0, 0.4, 0.55, 1.0])
stretches = st.tuples(
    st.sampled_from([1, 2, 3, 6, 12, 25, 50]),
    st.fixed_dictionaries(
        {"user": levels, "agent": levels, "shift": levels, "nod": levels, "mm_hm": levels}
        | dict.fromkeys(
            ["flag", "muted", "background", "faint", "maybe_echo"], st.sampled_from([False, False, True])
        )
    ),
    st.sampled_from([None] * 6 + ["lose_audio", "reset"]),
)
stories = st.lists(stretches, min_size=5, max_size=30)
heads = st.sampled_from(["stereo", "mono", "backchannel"])
any_settings = st.builds(
    DecisionSettings,
    short_claim_threshold=levels,
    **{name: st.floats(0, 2) for name in DEFAULTS.__struct_fields__ if name.endswith("_s")},
)


def steps(scene, story):
    """What happened, the state before it, and its events."""
    for hops, cues, accident in story:
        for _ in range(hops):
            yield "hop", scene.decider.state, scene.hop(**cues)
        if accident:
            yield accident, scene.decider.state, getattr(scene.decider, accident)(scene.t)


@given(stories, st.sampled_from(HOPS_S), heads, st.just(DEFAULTS) | any_settings)
def test_every_story_follows_the_table_and_comes_to_rest(story, hop_s, head, settings):
    scene = Scene(hop_s, head, settings)
    speaking, cancellable, ducked = set(), False, False
    for cause, before, events in steps(scene, [*story, (round(5 / hop_s), {}, None)]):
        possible = {before} | WITHOUT_AN_EVENT.get(before, set())
        for event in events:
            assert event.t == scene.t
            if event.type.startswith("speech"):
                assert (event.speaker in speaking) == (event.type == "speech_end")
                speaking ^= {event.speaker}
                continue
            possible = {after for state, after in TABLE[event.type].items() if state in possible}
            assert possible, f"{event.type} in {before}"
            if event.type == "take_turn":
                assert cause == "hop"
                assert not speaking
            assert cancellable or event.type != "cancel"
            assert not cancellable or event.type != "prepare"
            cancellable = event.type in ("prepare", "take_turn")
            ducked = event.type == "duck"
        state = scene.decider.state
        if cause == "reset":
            assert (state, speaking) == ("idle", set())
        else:
            assert state in possible.union(*(WITHOUT_AN_EVENT.get(each, ()) for each in possible))
        cancellable = cancellable and state != "agent"
        assert ducked == (state == "overlap")
        assert cause == "hop" or not (cancellable or ducked)
    assert scene.decider.state in ("idle", "offered")


@given(stories, stories)
def test_a_reset_equals_a_fresh_start(first, second):
    used, new = Scene(), Scene()
    list(steps(used, first))
    used.decider.reset(used.t)
    new.t = used.t
    assert list(steps(used, second)) == list(steps(new, second))
