"""The decision layer's thresholds. Durations are in seconds, so they suit any hop."""

from collections.abc import Mapping
from typing import Annotated

import msgspec

from vap_edge.config.validation import convert

Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]
Seconds = Annotated[float, msgspec.Meta(ge=0, le=60)]


class DecisionSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The defaults suit imported models. docs/decisions.md says what each setting does."""

    vad_on_threshold: Probability = 0.5
    vad_off_threshold: Probability = 0.35
    min_speech_s: Seconds = 0.08
    user_pause_s: Seconds = 0.2
    agent_pause_s: Seconds = 0.5

    min_silence_s: Seconds = 0.4
    take_threshold: Probability = 0.6
    timeout_s: Seconds = 1.5
    hold_threshold: Probability = 0.4
    prepare_threshold: Probability = 0.5
    prepare_expiry_s: Seconds = 1.0

    backchannel_threshold: Probability = 0.4
    backchannel_after_s: Seconds = 1.5
    backchannel_interval_s: Seconds = 3.0
    agent_backchannel_s: Seconds = 1.0

    min_interruption_s: Seconds = 0.6
    max_backchannel_s: Seconds = 0.8
    yield_threshold: Probability = 0.6
    user_backchannel_threshold: Probability = 0.2
    resume_silence_s: Seconds = 0.3

    def overridden(self, overrides: Mapping[str, object], source: str) -> "DecisionSettings":
        """These settings with some replaced. Errors name `source` as where the overrides came from."""
        return convert({**msgspec.structs.asdict(self), **overrides}, DecisionSettings, source)


def settings_for(thresholds: Mapping[str, float], overrides: Mapping[str, float]) -> DecisionSettings:
    """The defaults, overridden by a bundle's thresholds, overridden by a config's table."""
    settings = DecisionSettings().overridden(thresholds, "the bundle's thresholds")
    return settings.overridden(overrides, "[decisions]")
