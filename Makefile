# `make help` lists the targets. docs/benchmark.md explains the variables.
PYTHON ?= python3
CONFIG ?= config/config.yaml
PROFILE ?= local

VENV := .venv
BIN := $(VENV)/bin
RUN := PATH="$(CURDIR)/$(BIN):$$PATH"
SNAKEMAKE = $(BIN)/snakemake --workflow-profile workflow/profiles/$(PROFILE) $(ARGS)
KEEP := $(BIN)/python scripts/keep_runs.py config/reference.yaml results/reference/kept
CHECKS := package/pyproject.toml

.PHONY: all smoke fresh reference keep accuracy docs report retry check-method test test-cluster test-conda lint bench setup lock help

all: setup ## Run the benchmark in CONFIG, here or with PROFILE=slurm
	$(SNAKEMAKE) --configfile "$(CONFIG)"

smoke: setup ## Run a tiny benchmark
	$(SNAKEMAKE) --configfile config/smoke.yaml

fresh: setup ## The same as `make`, but run the installed peers in place of their kept answers
	$(SNAKEMAKE) --configfile "$(CONFIG)" --config kept=

reference: setup ## Carry on with results/reference from the answers that are kept
	trap '$(KEEP) --prune' EXIT; trap 'exit 130' INT TERM; $(SNAKEMAKE) --configfile config/reference.yaml

keep: setup ## Keep what `make reference` has finished so far, while it runs or after it was killed
	$(KEEP)

accuracy: setup ## Measure ptde's calibration for docs/accuracy.md
	$(SNAKEMAKE) --configfile config/accuracy.yaml -- results/accuracy/tables/summary.tsv

docs: setup ## Fill the tables of docs/accuracy.md from those two runs
	$(BIN)/python scripts/fill_tables.py docs/accuracy.md

report: setup ## Pack a finished run of CONFIG into Snakemake's own report, results/report.zip
	$(SNAKEMAKE) --configfile "$(CONFIG)" --report results/report.zip

retry: setup ## Run the failed methods of CONFIG again
	$(BIN)/python scripts/forget_failures.py "$(CONFIG)"
	$(SNAKEMAKE) --configfile "$(CONFIG)"

check-method: setup ## Try METHOD, a file or a name in CONFIG, on a tiny data set
	@$(BIN)/python scripts/check_method.py "$(METHOD)" --config "$(CONFIG)"

test: setup ## Test the package and the workflow
	$(RUN) pytest package/tests --numprocesses 2 --dist loadfile $(ARGS)
	$(RUN) pytest workflow/tests --numprocesses 2 --dist loadfile $(ARGS)

test-cluster: setup ## Run the smoke config through a throwaway SLURM on this machine, as root
	$(RUN) bash workflow/tests/cluster/run.sh

test-conda: setup ## Run a small config with --sdm conda; needs conda on PATH
	$(RUN) PTDE_TEST_CONDA=1 pytest workflow/tests/test_conda.py $(ARGS)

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
