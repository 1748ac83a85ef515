# R and the Python that embeds it. `make` creates this where a conda tool is at hand.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - psutil=7
  - rpy2=3.6.8
  - r-base=4.5.3
  - r-matrix=1.7
  - r-mgcv=1.9
