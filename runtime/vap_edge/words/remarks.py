"""The few English words whose meaning for the floor is certain."""

import re
from collections.abc import Sequence

_YES = "yes|yeah|yep|yup|yea|sure|okay|alright|correct|exactly|absolutely|definitely|certainly|of course"
_NO = "no|nope|nah|not really"
_NOD = "mhm|right|oh|ah|aha|wow|good|great|fine|cool|nice|i see|i know|got it|that's right|that's good"
_POLITE = "please|thanks|thank you|sir|ma'am|mhm|right|that's right|that's correct|that's it|it is|i do"
_BACKCHANNEL = re.compile(rf"(?:(?:{_YES}|{_NOD}) )+")
_YES_OR_NO = re.compile(rf"(?:(?:uh|oh) )*(?:{_YES}|{_NO}|mhm|right) (?:(?:{_YES}|{_NO}|{_POLITE}) )*")
_STOP = re.compile(
    r"(?<!don't )(?<!\S)(?:stop|wait|hold on|hang on|hold it|excuse me|pardon|cancel|pause"
    r"|shut up|be quiet|enough|(?:#|a) (?:moment|second|sec|minute)) "
    rf"|^(?:(?:{_YES}|uh|oh) )*(?:sorry|actually|but) "
    r"|^(?:uh )?(?:no|nope) (?!way |problem |worries |kidding )"
)


def _line(tokens: Sequence[str]) -> str:
    return "".join(f"{token} " for token in tokens)


def is_yes_or_no(tokens: Sequence[str]) -> bool:
    """And nothing more, but for politeness."""
    return len(tokens) <= 6 and bool(_YES_OR_NO.fullmatch(_line(tokens)))


def claims_floor(tokens: Sequence[str]) -> bool | None:
    """True for "stop" and false for "mm-hm". Other words are None: a recogniser makes them up from noise."""
    if len(tokens) <= 6 and _BACKCHANNEL.fullmatch(_line(tokens)):
        return False
    return True if _STOP.search(_line(tokens)) else None
