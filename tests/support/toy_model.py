"""A real ONNX bundle with known behaviour, so that tests of the plumbing don't depend on what `lite` learnt.

Voice is loudness. The agent is predicted next once the user has been quiet for about 0.75 s. A slowly fading
memory of loudness touches every frame, so state that outlives a reset shows.
"""

import msgspec
import numpy as np
import onnx
import onnx.parser

from vap_edge.model.bundle import MANIFEST_FILE, STATE_FILE, Graph, Manifest, State, sha256

GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
toy (float[2, {hop}] audio, float[1] agent_speaking, float[1] quiet, float[1] memory)
    => (float[2] vad, float[256] logits, float[1] "quiet.next", float[1] "memory.next")
<float[1] floor = {{0.00001}}, float[1] hop_s = {{{hop_s}}}, float[1] fade = {{0.99}}, float[1] one = {{1}},
 float[2] agent = {{0, 1}}, int64[1] user = {{0}}, float[1] limit = {{1.5}}>
{{
    squares = Mul(audio, audio)
    power = ReduceMean<axes = [1], keepdims = 0>(squares)
    raised = Add(power, floor)
    heard = Div(power, raised)
    flagged = Mul(agent, agent_speaking)
    vad = Max(heard, flagged)
    voice = Gather(vad, user)
    silent = Sub(one, voice)
    longer = Add(quiet, hop_s)
    rounded = Round(silent)
    "quiet.next" = Mul(longer, rounded)
    faded = Mul(memory, fade)
    loudness = Gather(power, user)
    "memory.next" = Add(faded, loudness)
    nudge = Mul("memory.next", hop_s)
    capped = Min("quiet.next", limit)
    cue = Add(capped, nudge)
    lift = Mul(cue, slope)
    logits = Add(lift, base)
}}
"""
USER_NEXT, AGENT_NEXT = 12, 192


def write_toy_model(folder, hop_samples=640, thresholds=None):
    model = onnx.parser.parse_model(GRAPH.format(hop=hop_samples, hop_s=hop_samples / 16_000))
    base, slope = np.zeros((2, 256), np.float32)
    base[USER_NEXT], base[AGENT_NEXT], slope[AGENT_NEXT] = 20, 20 - 8 * 0.7, 8
    model.graph.initializer.extend(
        [onnx.numpy_helper.from_array(base, "base"), onnx.numpy_helper.from_array(slope, "slope")]
    )
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "toy.onnx")
    np.savez(folder / STATE_FILE, quiet=np.float32(0), memory=np.float32(0))
    manifest = Manifest(
        name="toy",
        head="stereo",
        sample_rate=16_000,
        block_samples=hop_samples,
        hop_samples=hop_samples,
        context_s=4.0,
        precision="fp32",
        target="cpu",
        encoders=(),
        predictor=Graph(
            file="toy.onnx",
            inputs={"audio": (2, hop_samples), "agent_speaking": (1,)},
            outputs={"vad": (2,), "logits": (256,)},
            state=(State("quiet", (1,)), State("memory", (1,))),
        ),
        thresholds=thresholds or {},
        hashes={name: sha256(folder / name) for name in ("toy.onnx", STATE_FILE)},
        provenance={},
        licence="MIT",
    )
    (folder / MANIFEST_FILE).write_bytes(msgspec.json.encode(manifest))
    return folder
