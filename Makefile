# Every target does its own set-up. Missing system packages come from apt, as root or through sudo.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The versions that are tested, and that the installer and the bundle use.
PINS := systemd/constraints.txt
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
# Debian keeps mosquitto in sbin, which is not on a user's path.
export PATH := $(PATH):/usr/local/sbin:/usr/sbin
# With it set, every process that the tests start would compile our source again.
unexport PYTHONDONTWRITEBYTECODE

# $(call need,COMMAND,PACKAGE) installs PACKAGE unless COMMAND succeeds.
define need
@$(1) >/dev/null 2>&1 || { \
	command -v apt-get >/dev/null || { echo "Install $(2), then run make again." >&2; exit 1; }; \
	echo "Installing $(2)"; $(SUDO) apt-get update -qq; \
	$(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $(2) >/dev/null; }
endef

.PHONY: help demo test interop lint format reference bench wheel bundle aarch64 install uninstall clean mosquitto test-tools

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / { printf "make %-10s %s\n", $$1, $$2 }' Makefile

demo: $(VENV)/.runtime ## Watch simulated faulty sensors being cleaned
	@$(BIN)/sensorgate demo $(ARGS)

test: lint test-tools ## Run the linters and every test; ARGS go to pytest
	$(BIN)/pytest -n 4 --dist loadfile $(ARGS)

interop: $(VENV)/.dev test-tools ## Check against other brokers, databases and Home Assistant
	$(BIN)/pytest interop $(ARGS)

lint: $(VENV)/.dev ## Check style, types and layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev ## Format the code
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

reference: $(VENV)/.runtime ## Write docs/plugin-reference.md from the plugins' declarations
	$(BIN)/python -m sensorgate.tools.authoring.reference > docs/plugin-reference.md

bench: $(VENV)/.dev mosquitto ## Measure speed, memory and disk wear
	$(BIN)/python benchmarks/speed.py $(ARGS)

wheel: $(VENV)/.dev ## Build the wheel into dist/
	$(BIN)/python -m build --wheel

bundle: ## Build an installer for a site with no internet; ARCH is aarch64 or x86_64
	systemd/bundle.sh $(ARCH)

aarch64: wheel ## Install the wheel and run `clean` on an emulated 64-bit Pi
	tests/deployment/aarch64.sh "$$(ls -t dist/*.whl | head -1)"

install: ## Install or upgrade the service
	$(SUDO) systemd/install.sh $(ARGS)

uninstall: ## Remove the service, and keep its configuration and state
	$(SUDO) systemd/install.sh --uninstall

clean: ## Delete the virtual environment and caches
	rm -rf $(VENV) dist .mypy_cache .ruff_cache .pytest_cache .hypothesis

$(BIN)/pip:
	$(call need,command -v $(PYTHON),python3)
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or later is needed: set PYTHON." if sys.version_info < (3, 11) else 0)'
	$(call need,$(PYTHON) -c 'import ensurepip',python3-venv)
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml $(PINS) | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint $(PINS) --editable '.[demo]'
	@touch $@

$(VENV)/.dev: pyproject.toml $(PINS) | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint $(PINS) --editable '.[dev]'
	@touch $@ $(VENV)/.runtime

mosquitto:
	$(call need,command -v mosquitto,mosquitto)

test-tools: mosquitto
	$(call need,command -v chromium,chromium fonts-dejavu-core)
	$(call need,command -v systemd-analyze,systemd)
	$(call need,command -v openssl,openssl)
	$(call need,command -v git,git)
	$(call need,ls /usr/lib/postgresql/*/bin/initdb,postgresql)
	$(call need,command -v influxd,influxdb)
