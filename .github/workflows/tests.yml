name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  everything:
    name: Lint, package and workflow on Linux
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      # R comes from conda-forge, which needs no root.
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  # With the newest dependencies that have wheels there, as a user gets them.
  package:
    name: Package on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, macos-15-intel, windows-latest]
    env:
      MPLBACKEND: agg
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13" # the last that numba supports on Intel Macs
      - run: python -m pip install --only-binary "numba,llvmlite" "./package[test]"
      - run: python -m pytest package/tests --numprocesses 2 --dist loadfile
