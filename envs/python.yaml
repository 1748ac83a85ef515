# For `snakemake --sdm conda`. python.post-deploy.sh fills it from the pins that `make` uses.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
