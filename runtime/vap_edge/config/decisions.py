"""The decision layer's thresholds. Durations are in seconds, so they suit any hop."""

from collections.abc import Mapping
from typing import Annotated, Literal, NamedTuple, get_args

import msgspec

from vap_edge.config.validation import convert
from vap_edge.errors import InputError

Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]
Seconds = Annotated[float, msgspec.Meta(ge=0, le=60)]
Patience = Literal["quick", "normal", "patient"]


class _Scale(NamedTuple):
    """What a patience multiplies."""

    min_silence: float
    shift_odds: float
    timeout: float


SET_BY_PATIENCE = ("min_silence_s", "timeout_s", "take_threshold", "prepare_threshold", "hold_threshold")
PATIENCE_SCALES = {"quick": _Scale(0.7, 0.35, 0.8), "patient": _Scale(2.0, 2.5, 1.4)}


class DecisionSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The defaults suit imported models. docs/decisions.md says what each setting does."""

    patience: Patience = "normal"

    vad_on_threshold: Probability = 0.5
    vad_off_threshold: Probability = 0.35
    min_speech_s: Seconds = 0.08
    sure_threshold: Probability = 0.6
    min_sure_s: Seconds = 0.08
    user_pause_s: Seconds = 0.2
    agent_pause_s: Seconds = 0.5

    min_silence_s: Seconds = 0.4
    take_threshold: Probability = 0.6
    timeout_s: Seconds = 1.5
    hold_threshold: Probability = 0.4
    prepare_threshold: Probability = 0.5
    prepare_expiry_s: Seconds = 1.0
    brief_answer_odds: Annotated[float, msgspec.Meta(ge=0.01, le=100)] = 1.0

    backchannel_threshold: Probability = 0.4
    backchannel_after_s: Seconds = 1.5
    backchannel_interval_s: Seconds = 3.0
    agent_backchannel_s: Seconds = 1.0

    min_interruption_s: Seconds = 0.6
    max_backchannel_s: Seconds = 0.8
    yield_threshold: Probability = 0.6
    user_backchannel_threshold: Probability = 0.2
    short_claim_threshold: Probability = 0.0
    resume_silence_s: Seconds = 0.3
    early_answer_s: Seconds = 0.5

    coast_s: Annotated[float, msgspec.Meta(ge=0, le=0.4)] = 0.0

    @property
    def speech_end_s(self) -> float:
        """The silence before the user's `speech_end`, which comes before any `take_turn`."""
        return min(self.user_pause_s, self.min_silence_s, self.timeout_s)

    def overridden(self, overrides: Mapping[str, object], source: str) -> "DecisionSettings":
        """These settings with some replaced. Errors name `source` as where the overrides came from."""
        if (patience := overrides.get("patience", "normal")) not in get_args(Patience):
            raise InputError(f'{source}: patience is {patience!r}: give "quick", "normal" or "patient"')
        return convert({**msgspec.structs.asdict(self), **overrides}, DecisionSettings, source)

    def with_patience(self, patience: Patience) -> "DecisionSettings":
        if patience == "normal":
            return self
        scale = PATIENCE_SCALES[patience]

        def moved(chance: float) -> float:
            return round(chance * scale.shift_odds / (chance * scale.shift_odds + 1 - chance), 3)

        return msgspec.structs.replace(
            self,
            min_silence_s=round(self.min_silence_s * scale.min_silence, 3),
            timeout_s=round(self.timeout_s * scale.timeout, 3),
            take_threshold=moved(self.take_threshold),
            prepare_threshold=moved(self.prepare_threshold),
            hold_threshold=moved(self.hold_threshold),
        )


def settings_for(thresholds: Mapping[str, float], overrides: Mapping[str, object]) -> DecisionSettings:
    """The defaults, then a bundle's thresholds, then a config's patience, and last its other settings."""
    settings = DecisionSettings().overridden(thresholds, "the bundle's thresholds")
    patience = settings.overridden(overrides, "[decisions]").patience
    return settings.with_patience(patience).overridden(overrides, "[decisions]")
