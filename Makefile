# Each target installs what it needs: system packages with apt (as root, or through sudo), the rest in .venv/.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

TEST_PACKAGES := libasound2-plugins pulseaudio pulseaudio-utils espeak-ng systemd

.PHONY: demo test lint types soak bench peers evaluate evaluate-echo boot-test install test-packages alsa-packages
.DELETE_ON_ERROR:

demo: $(VENV)/.base  ## Play a synthetic dialogue through the service, and print what a client receives
	$(BIN)/python -m vap_edge.demo

install: $(VENV)/.alsa  ## The runtime with microphone capture, as .venv/bin/vap-edge

test: lint types test-packages  ## Lint, types and tests
	$(BIN)/pytest

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check

types: $(VENV)/.dev
	$(BIN)/mypy

bench: $(VENV)/.base  ## Step time, latency, start-up and memory on this machine
	$(BIN)/vap-bench

soak: $(VENV)/.dev test-packages  ## Ten hours of audio, 50 clients, and 100 rounds of faults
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

boot-test: $(VENV)/.dev build/vmlinuz  ## Boot systemd in QEMU with the shipped units and the real service
	@tools/apt-install qemu-system-x86 cpio systemd
	$(BIN)/python -m tests.firmware.boot build/vmlinuz

build/vmlinuz:
	tests/firmware/fetch_kernel.sh $@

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
	$(BIN)/pip install --disable-pip-version-check --editable '.[dev]'
	@touch $@ $(VENV)/.alsa $(VENV)/.base

# pyalsaaudio has no wheel. A Python from elsewhere than apt brings its own headers.
alsa-packages: | $(BIN)/pip
	@tools/apt-install gcc libc6-dev libasound2-dev $$($(BIN)/python -c 'import os, sysconfig; \
		os.path.exists(sysconfig.get_path("include") + "/Python.h") or print("python3-dev")')

test-packages: alsa-packages
	@tools/apt-install $(TEST_PACKAGES)

include tests/platforms.mk
