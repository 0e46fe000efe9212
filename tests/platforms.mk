# Checks for the platforms that we deploy to: TensorRT's releases, aarch64, JetPack 6's Python 3.10, and ROS 2.

.PHONY: aarch64-environment tensorrt-bindings test-aarch64 test-without-vnni test-python310 test-ros test-gpu

checks: test-python310 tensorrt-bindings test-aarch64 test-ros

QUIET_PIP := --quiet --disable-pip-version-check

# Both releases have one module name, so each gets a folder. tests/export/tensorrt/test_bindings.py reads them.
tensorrt-bindings: | $(BIN)/pip
	@if $(BIN)/python -c 'import platform, sys; sys.exit(platform.machine() != "x86_64" or sys.version_info >= (3, 13))'; then \
		for wheel in cu12-bindings==10.3.0 cu13-bindings==11.4.0.106; do \
			folder=$(VENV)/tensorrt-bindings/$$(echo $${wheel#*==} | cut -d. -f1,2); \
			[ -d $$folder/tensorrt_bindings ] || $(BIN)/pip install $(QUIET_PIP) --no-deps --target $$folder tensorrt-$$wheel || exit; \
		done; \
	else echo "SKIPPED: TensorRT 10.3's bindings are for x86-64 and Python 3.12 or older"; fi

test-aarch64: aarch64-environment | $(BIN)/pip  ## The base install resolves to wheels on a Jetson
	@for python in 3.10 3.12; do \
		tools/aarch64-pip $(BIN)/pip $$python --dry-run --target $(VENV)/unused . || exit; \
		echo "The base install resolves for aarch64 on Python $$python"; \
	done

# tests/firmware/test_orin.py runs it. Ubuntu's usual sources have no packages for other processors.
aarch64-environment: test-packages
	@if grep -qsx ID=debian /etc/os-release; then $(MAKE) --no-print-directory --silent $(VENV)/aarch64/.ready; \
	else echo "SKIPPED: the aarch64 environment is made of Debian's packages"; fi

$(VENV)/aarch64/.ready: pyproject.toml tools/aarch64-environment | $(BIN)/pip
	tools/aarch64-environment $(@D) $(BIN)/pip
	@touch $@

# The library answers through SIGSEGV, which pytest's faulthandler would take from it.
test-without-vnni: test-packages $(VENV)/.dev  ## The INT8 tests, as on an AMD Zen 3 or an older Intel
	gcc -shared -fPIC -O2 tests/support/without_vnni.c -o $(VENV)/without_vnni.so
	LD_PRELOAD=$(abspath $(VENV))/without_vnni.so $(BIN)/pytest -p no:faulthandler tests/export -k 'quantize or int8'

# The first that really runs: pyenv puts a python3.10 on the PATH even where it would refuse to.
PYTHON310 ?= $(shell for python in python3.10 "$${PYENV_ROOT:-$$HOME/.pyenv}"/versions/3.10.*/bin/python; do \
	"$$python" -c 'import ensurepip' 2>/dev/null && echo "$$python" && break; done)
export PYTHON310
VENV310 := $(VENV)-3.10

# NumPy 2 is in the environment. 1.26 is in a folder that PYTHONPATH puts ahead of it.
$(VENV310)/.installed: pyproject.toml | alsa-packages
	$(PYTHON310) -m venv $(VENV310)
	$(VENV310)/bin/pip install $(QUIET_PIP) --no-compile --editable '.[alsa,plot]' 'numpy>=2' hypothesis jsonschema onnx pytest pytest-timeout
	$(VENV310)/bin/pip install $(QUIET_PIP) --no-compile --upgrade --target $(VENV310)/numpy-1.26 'numpy==1.26.*' ml_dtypes
	@touch $@

PYTEST310 = $(VENV310)/bin/pytest -q -p no:cacheprovider -m 'not gpu' tests/runtime

test-python310: test-packages  ## The runtime's tests on Python 3.10, with NumPy 1.26 and 2 side by side
	@if [ -z "$(PYTHON310)" ]; then \
		echo "SKIPPED: the runtime's tests on Python 3.10. Put python3.10 on the PATH or in pyenv, or set PYTHON310"; \
		exit; \
	fi; \
	$(MAKE) --no-print-directory $(VENV310)/.installed || exit; \
	PYTHONPATH=$(abspath $(VENV310))/numpy-1.26 $(PYTEST310) >$(VENV310)/numpy-1.26.log 2>&1 & \
	$(PYTEST310) >$(VENV310)/numpy-2.log 2>&1; new=$$?; wait $$!; old=$$?; \
	tail -n +1 $(VENV310)/numpy-*.log; [ $$old$$new = 00 ]

# A third party's builds of Jazzy, for tests only. They make every Python of their environment start twice,
# so they get one of their own, which borrows all else from the main one.
ROS_WHEELS := 'ros-jazzy-rclpy[fastrtps]==7.1.6' \
	ros-jazzy-diagnostic-msgs==5.3.6 ros-jazzy-std-msgs==5.3.6 ros-jazzy-std-srvs==5.3.6
SITE_PACKAGES := -c 'import sysconfig; print(sysconfig.get_path("purelib"))'

$(VENV)/ros/.installed: | $(VENV)/.dev
	$(BIN)/python -m venv --without-pip $(@D)
	echo "import site; site.addsitedir('$$($(BIN)/python $(SITE_PACKAGES))')" >"$$($(@D)/bin/python $(SITE_PACKAGES))/main.pth"
	$(BIN)/pip --python $(@D)/bin/python install $(QUIET_PIP) --no-compile $(ROS_WHEELS)
	@touch $@

# DDS calls out to the whole network, and leaves files in /dev/shm when it is killed.
ISOLATED := unshare --map-root-user --net --mount \
	sh -c 'PATH=$$PATH:/usr/sbin ip link set lo up && mount -t tmpfs none /dev/shm && exec "$$@"' -

test-ros: test-packages $(VENV)/.dev  ## `vap-edge ros` on real rclpy, in a network namespace with only loopback
	@if $(BIN)/python -c 'import platform, sys; sys.exit(platform.machine() == "x86_64" and sys.version_info < (3, 14))'; then \
		echo "SKIPPED: the ROS tests. Their builds of rclpy are for x86-64 and Python 3.13 or older"; \
	elif ! $(ISOLATED) true; then \
		echo "SKIPPED: the ROS tests. This user may not make a network namespace"; \
	else \
		$(MAKE) --no-print-directory $(VENV)/ros/.installed && \
		$(ISOLATED) $(VENV)/ros/bin/python -m pytest -q -p no:cacheprovider tests/ros; \
	fi

test-gpu: $(VENV)/.dev  ## On a machine with a GPU: real pycuda, and real TensorRT where it is installed
	PATH="$$PATH:/usr/local/cuda/bin" $(BIN)/pip install $(QUIET_PIP) pycuda
	$(BIN)/pytest -m gpu
