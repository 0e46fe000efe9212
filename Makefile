# Each target installs what it needs: system packages with apt (as root, or through sudo), the rest in .venv/.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

TEST_PACKAGES := alsa-utils espeak-ng git iproute2 jq libasound2-plugins pulseaudio pulseaudio-utils qemu-user socat sox \
	systemd valgrind

# The test environments are installed uncompiled, since little of torch and its like is ever imported.
# What is imported must then be compiled once, and not again by each process that a test starts.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test checks lint types schema soak bench peers evaluate evaluate-echo boot-test whisper install test-packages alsa-packages
.DELETE_ON_ERROR:

demo: $(VENV)/.base  ## Play a synthetic dialogue through the service, and print what a client receives
	$(BIN)/python -m vap_edge.demo

install: $(VENV)/.alsa  ## The runtime with microphone capture, as .venv/bin/vap-edge

# apt takes a lock, so it goes first and alone. Tests in one file share their fixtures, and so a worker.
test: test-packages  ## Lint, types and tests
	@$(MAKE) --no-print-directory --jobs 2 --output-sync=target checks
	$(BIN)/pytest --numprocesses 2 --dist loadfile

checks: lint types whisper

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check

types: $(VENV)/.dev
	$(BIN)/mypy

whisper: $(VENV)/whisper/.converted  ## The tests' speech recogniser: wyoming-faster-whisper, with whisper-tiny

# faster-whisper 1.2.1 fails on every request with PyAV 19.
$(VENV)/whisper/.installed: | $(BIN)/pip
	$(BIN)/python -m venv --without-pip $(@D)
	$(BIN)/pip --python $(@D)/bin/python install $(QUIET_PIP) --no-compile wyoming-faster-whisper==3.8.1 'av<19'
	@touch $@

$(VENV)/whisper/.converted: $(VENV)/whisper/.installed tools/convert_whisper.py | $(VENV)/.dev
	$(BIN)/python tools/convert_whisper.py $(@D)
	@touch $@

schema: $(VENV)/.base  ## Rewrite the protocol's JSON Schema from the dataclasses
	$(BIN)/python -m vap_edge.ipc.schema >docs/protocol.schema.json

bench: $(VENV)/.base  ## Step time, latency, start-up and memory on this machine
	$(BIN)/vap-bench

soak: test-packages $(VENV)/.dev  ## Ten hours of audio, 50 clients, and 100 rounds of faults
	$(BIN)/vap-bench soak --hours 10
	$(BIN)/vap-bench clients
	$(BIN)/python -m tests.support.fault_rounds 100

peers: $(VENV)/.dev  ## Speed beside MaAI, which is installed in .venv-peers/
	tools/compare-speed

evaluate: $(VENV)/.dev evaluate-echo  ## Accuracy on the corpora in DATA=FOLDER
	tools/evaluate $(DATA)
	$(BIN)/vap-bench spedo $(DATA)

evaluate-echo: $(VENV)/.base  ## An hour of echo through the rooms in DATA=FOLDER
	$(if $(DATA),,$(error Give the corpora's folder: make $(MAKECMDGOALS) DATA=FOLDER))
	$(BIN)/vap-bench echo $(DATA)

boot-test: $(VENV)/.dev build/kernel/vmlinuz  ## The service and each ALSA profile, on Linux and systemd in QEMU
	@tools/apt-install alsa-utils cpio kmod qemu-system-x86 systemd
	$(BIN)/python -m tests.firmware.boot build/kernel

build/kernel/vmlinuz:
	@tools/apt-install kmod
	tests/firmware/fetch_kernel.sh $(@D)

$(BIN)/pip:
	@command -v $(PYTHON) >/dev/null && $(PYTHON) -c 'import ensurepip' 2>/dev/null \
		|| tools/apt-install python3 python3-venv ca-certificates
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.alsa: pyproject.toml | $(BIN)/pip alsa-packages
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[alsa]'
	@touch $@ $(VENV)/.base

$(VENV)/.dev: pyproject.toml | $(BIN)/pip alsa-packages
	$(BIN)/pip install --disable-pip-version-check --no-compile --editable '.[dev]'
	@touch $@ $(VENV)/.alsa $(VENV)/.base

# pyalsaaudio has no wheel. A Python from elsewhere than apt brings its own headers.
ALSA_PACKAGES = gcc libc6-dev libasound2-dev $$($(BIN)/python -c 'import os, sysconfig; \
	os.path.exists(sysconfig.get_path("include") + "/Python.h") or print("python3-dev")')

alsa-packages: | $(BIN)/pip
	@tools/apt-install $(ALSA_PACKAGES)

# Node.js often comes from elsewhere than apt, and apt's would then conflict with it.
test-packages: | $(BIN)/pip
	@tools/apt-install $(ALSA_PACKAGES) $(TEST_PACKAGES) $$(command -v node >/dev/null || echo nodejs)

include tests/platforms.mk
