"""Words for the benchmarks, from a real speech recogniser."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING

from vap_edge.errors import VapEdgeError

if TYPE_CHECKING:
    from vap_edge.audio.samples import Samples

Recognise = Callable[["Samples"], str]
"""From one channel at 16 kHz."""


def add_recogniser_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--recogniser", metavar="URI", help="get the user's words from this Wyoming server")


def connect(uri: str) -> Recognise:
    import asyncio

    from vap_edge.labels.audio import SAMPLE_RATE
    from vap_edge.transcriber.recogniser import Recogniser

    recogniser = Recogniser(uri, language=None)

    def recognise(samples: "Samples") -> str:
        pcm = (samples.clip(-1, 1) * 32767).astype("<i2").tobytes()
        if (answer := asyncio.run(recogniser.ask(pcm, SAMPLE_RATE))) is None:
            raise VapEdgeError("there are no figures with words: start the recogniser, or leave it out")
        return answer.text

    return recognise
