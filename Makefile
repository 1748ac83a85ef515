# `make help` lists the targets. docs/benchmark.md explains the variables.
PYTHON ?= python3
CONFIG ?= config/config.yaml
PROFILE ?= local

VENV := .venv
BIN := $(VENV)/bin
RUN := PATH="$(CURDIR)/$(BIN):$$PATH"
SNAKEMAKE = $(BIN)/snakemake --workflow-profile workflow/profiles/$(PROFILE) $(ARGS)
CHECKS := package/pyproject.toml

.PHONY: all smoke reference retry check-method test test-cluster lint bench setup lock help

all: setup ## Run the benchmark in CONFIG, here or with PROFILE=slurm
	$(SNAKEMAKE) --configfile "$(CONFIG)"

smoke: setup ## Run a tiny benchmark
	$(SNAKEMAKE) --configfile config/smoke.yaml

reference: CONFIG = config/reference.yaml
reference: all ## Remake results/reference; DATA is the folder of pancreas_15958genes.h5ad

retry: setup ## Run the failed methods of CONFIG again
	$(BIN)/python scripts/forget_failures.py "$(CONFIG)"
	$(SNAKEMAKE) --configfile "$(CONFIG)"

check-method: setup ## Try METHOD, a file or a name in CONFIG, on a tiny data set
	@$(BIN)/python scripts/check_method.py "$(METHOD)" --config "$(CONFIG)"

test: setup ## Test the package and the workflow
	$(RUN) pytest package/tests $(ARGS)
	$(RUN) pytest workflow/tests --numprocesses 2 --dist loadfile $(ARGS)

test-cluster: setup ## Run the smoke config through a throwaway SLURM on this machine, as root
	$(RUN) bash workflow/tests/cluster/run.sh

lint: setup ## Run ruff, import-linter, mypy and Snakemake's linter
	$(BIN)/ruff check --config $(CHECKS) .
	$(BIN)/ruff format --check --config $(CHECKS) .
	$(BIN)/lint-imports --config $(CHECKS) --no-cache
	$(BIN)/mypy --config-file $(CHECKS) package/src
	MYPYPATH=scripts $(BIN)/mypy --config-file $(CHECKS) --explicit-package-bases scripts
	$(BIN)/snakemake --lint

bench: setup ## Time the package
	$(RUN) python package/benchmarks/speed.py $(ARGS)

setup: $(VENV)/installed ## Install into .venv; R=path, R=conda or R=none chooses the R
	@bash envs/setup-r.sh $(VENV)

$(VENV)/installed: envs/requirements.txt package/pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11 or newer: make PYTHON=...")'
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r envs/requirements.txt -e package
	touch $@

lock: ## Pin envs/requirements.txt afresh; needs uv
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		package/pyproject.toml envs/requirements.in -o envs/requirements.txt

help:
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-14s %s\n", $$1, $$2}' Makefile
