"""Audio in the formats that FFmpeg writes."""

import io
import types

import av
import numpy as np


def encoded(audio, rate, container, codec, piped=False, options=None, vbr=False):
    """[n, 1] or [n, 2] as a file's bytes. A header that was `piped` could not be finished."""
    file, layout = io.BytesIO(), ("mono", "stereo")[audio.shape[1] - 1]
    with av.open(types.SimpleNamespace(write=file.write) if piped else file, "w", container, options) as out:
        quality = {"flags": "+qscale", "global_quality": "236"} if vbr else None
        track = out.add_stream(codec, rate, quality, layout=layout)
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(audio).reshape(1, -1), "flt", layout)
        frame.sample_rate, frame.pts = rate, 0
        out.mux([*track.encode(frame), *track.encode(None)])
    return file.getvalue()
