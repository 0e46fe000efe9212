"""`vap-export`, as a user runs it. The hub is a stand-in on loopback, except in the test of real weights."""

import hashlib
import http.server
import os
import threading

import numpy as np
import pytest
import soundfile

from tests.support.checkpoints import STEREO, parity_audio, save_case
from tests.support.commands import assert_refused, run
from vap_edge import Pipeline
from vap_edge.errors import VapEdgeError
from vap_edge.model.bundle import load_bundle, sha256
from vap_edge_export.checkpoints.hub import HubFile
from vap_edge_export.cli import main

PUBLISHED = HubFile("maai-kyoto/vap_en_kyoto", "vap_state_dict_en_kyoto_10hz_20000msec.pt")


@pytest.fixture
def hub(tmp_path):
    """The files that it serves, by URL path, and the environment that points a command at it."""
    files = {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            content = files.get(self.path, b"")
            # It refuses a repository that it has nothing of, as a proxy may.
            known = any(path.startswith(self.path.partition("/resolve/")[0]) for path in files)
            self.send_response(200 if content else 404 if known else 403)
            if known and not content:
                self.send_header("X-Error-Code", "EntryNotFound")
            self.send_header("Content-Length", str(len(content)))
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
            self.send_header("X-Repo-Commit", "1" * 40)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(files.get(self.path, b""))

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        yield (
            files,
            os.environ | {"HF_ENDPOINT": endpoint, "HF_HOME": str(tmp_path / "hub"), "HOME": str(tmp_path)},
        )
        server.shutdown()


def test_build_downloads_converts_and_records_the_source(hub, tmp_path):
    files, environment = hub
    checkpoint, cpc = save_case(STEREO, tmp_path)
    files[f"/{PUBLISHED.repository}/resolve/main/{PUBLISHED.name}"] = checkpoint.read_bytes()
    (tmp_path / ".cache/cpc").mkdir(parents=True)
    cpc = cpc.rename(tmp_path / ".cache/cpc/60k_epoch4-d0f474de.pt")
    result = run("vap_edge_export", "build", "vap_en_kyoto", "-o", tmp_path / "out", env=environment)
    assert "Drift from torch" in result.stdout, result.stderr
    assert "writing the graphs" in result.stderr  # progress, though this is no terminal
    manifest = load_bundle(tmp_path / "out").manifest
    assert (manifest.hop_s, manifest.context_s) == (0.1, 20)
    assert manifest.licence.startswith("MIT")
    recorded = {"source": str(PUBLISHED), "source_sha256": sha256(checkpoint), "encoder_sha256": sha256(cpc)}
    assert recorded.items() <= manifest.provenance.items()


def test_a_refused_download_is_an_error(hub, tmp_path):
    result = run("vap_edge_export", "build", "vap_en_kyoto", "-o", tmp_path / "out", env=hub[1])
    assert_refused(result, "could not download", PUBLISHED.name, "that you may read it")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "reachable", "words"),
    [("vap_en_kyoto_20hz", False, "comes at 5 and 10 Hz"), ("vap_en_kyoto_7msec", True, "10 Hz and 7 ms")],
)
def test_a_model_that_was_never_published_is_not_blamed_on_the_network(hub, tmp_path, name, reachable, words):
    files, environment = hub
    if reachable:
        files[f"/{PUBLISHED.repository}/resolve/main/{PUBLISHED.name}"] = b"weights"
    result = run("vap_edge_export", "build", name, "-o", tmp_path / "out", env=environment)
    assert_refused(result, "published no en_kyoto model", words, PUBLISHED.repository)
    assert "network" not in result.stderr


def test_another_file_under_mimis_name_is_refused(hub, tmp_path):
    files, environment = hub
    files["/kyutai/mimi/resolve/main/model.safetensors"] = b"something else"
    result = run("vap_edge_export", "build", "mimi", "-o", tmp_path / "out", env=environment)
    assert "not the file that this release was made for" in result.stderr.splitlines()[-1]
    assert not (tmp_path / "out").exists()


def test_the_real_weights_hear_who_is_speaking(tmp_path):
    try:
        PUBLISHED.download()
    except VapEdgeError as error:
        pytest.skip(f"MaAI's trained weights cannot be had here: {error}")
    assert main(["build", "vap_en_kyoto", "-o", str(tmp_path / "out")]) == 0
    audio = parity_audio().T
    with Pipeline(tmp_path / "out", channels=2) as pipeline:
        vad = np.array([message.vad for message in pipeline.push(audio) if message.type == "frame"])
    loud = audio.reshape(len(vad), -1, 2).std(axis=1) > 0.01
    assert ((vad > 0.5) == loud).mean() > 0.8


def test_import_with_the_users_calibration_audio(tmp_path, capsys):
    checkpoint, cpc = save_case("maai_vap_mono_10hz_20000msec", tmp_path)
    soundfile.write(tmp_path / "lobby.wav", parity_audio()[0, :128_000], 16_000)
    options = [
        "--cpc",
        cpc,
        "--context",
        4,
        "--block-ms",
        20,
        "--precision",
        "int8",
        "--calibration",
        tmp_path / "lobby.wav",
    ]
    assert main(list(map(str, ["import", checkpoint, *options, "-o", tmp_path / "out"]))) == 0
    assert "p_active_now" in capsys.readouterr().out
    manifest = load_bundle(tmp_path / "out").manifest
    assert (manifest.head, manifest.precision, manifest.context_s) == ("mono", "int8", 4)
    assert manifest.block_samples == 320


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("import none.pt -o out", "cannot read none.pt"),
        ("build vap_jp -o out", "mind its licence"),
        ("build lite -o .", "other than a bundle"),
        ("build lite -o silence.wav", "other than a bundle"),
        ("build lite --weights . -o out", "lite.safetensors"),
        ("build lite --calibration silence.wav -o out", "too short or silent"),
        ("train . -o out", "pauses.csv"),
    ],
)
def test_mistakes_get_one_line_and_change_nothing(tmp_path, monkeypatch, capsys, arguments, words):
    monkeypatch.chdir(tmp_path)
    soundfile.write("silence.wav", np.zeros(160_000), 16_000)
    assert main(arguments.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert [path.name for path in tmp_path.iterdir()] == ["silence.wav"]
