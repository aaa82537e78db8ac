PYTHON ?= python3
BIN := .venv/bin
# The release that the tests were run with. Any from 2.9 on should train.
TORCH ?= torch==2.13.0
BENCHMARKS ?= stack takeover ending qp qp_lag console policy_step mapping training dataset long_log lbm
COVERED := $(patsubst %,test/control/test_%.py,arbiter limiter loads supervisor)

# The pip build of ROS in .venv must never meet a sourced one.
unexport AMENT_PREFIX_PATH CMAKE_PREFIX_PATH COLCON_PREFIX_PATH LD_LIBRARY_PATH PYTHONPATH
unexport ROS_DISTRO ROS_VERSION RMW_IMPLEMENTATION _ROS_WHEELS_BOOTSTRAP_COMPLETE
# The tests start hundreds of processes, which would each compile our modules anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint coverage bench system-packages

demo: .venv/.run
	$(BIN)/atlas demo $(ARGS)

# Tests in real time have the machine to themselves; the others share it.
test:
	@$(MAKE) --no-print-directory --jobs=3 --output-sync lint $(if $(ARGS),,coverage) .venv/node_modules/iwer
ifdef ARGS
	$(BIN)/pytest -q $(ARGS)
else
	$(BIN)/pytest -q -n 2 --dist loadgroup -m 'not live' $(addprefix --ignore=,$(COVERED))
	$(BIN)/pytest -q -m live
endif

lint: .venv/.develop
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Coverage slows all Python, so only the tests of the files that it guards run under it.
coverage: .venv/.develop
	$(BIN)/pytest -q $(COVERED) --cov

# One that fails does not hold up the others.
bench: .venv/.develop system-packages
	@failed=; for name in $(BENCHMARKS); do \
		echo "== $$name"; $(BIN)/python benchmarks/$$name.py || failed="$$failed $$name"; \
	done; [ -z "$$failed" ] || { echo "These did not finish:$$failed"; exit 1; }

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Atlas needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.run: setup.py | $(BIN)/python
	@echo "Installing Atlas into .venv; the first time takes a minute or two."
	$(BIN)/pip install --quiet --editable '.[ros,video,dataset,report]'
	touch $@

# uv unpacks these 3 GB on all cores. pip takes torch, since it knows of any local CPU build.
.venv/.develop: setup.py | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile --no-deps '$(TORCH)' uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python '$(TORCH)' --editable '.[ros,video,dataset,lbm,identify,report,unitree,train,warp,test,lint]'
	touch $@ .venv/.run

# An emulated headset, for the browser's tests.
.venv/node_modules/iwer: | system-packages $(BIN)/python
	npm install --silent --no-audit --no-fund --ignore-scripts --prefix .venv iwer@2.5.0

# The tests render video without a display, and open the console in a browser.
system-packages:
	@missing=$$(/sbin/ldconfig -p | grep -q libOSMesa || echo libosmesa6; \
		for program in chromium npm; do command -v $$program >/dev/null || echo $$program; done); \
	sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); \
	[ -z "$$missing" ] || { $$sudo apt-get update -qq && \
		$$sudo apt-get install -y -qq --no-install-recommends $$missing; }
