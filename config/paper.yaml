# The paper's whole grid, for a cluster: `make CONFIG=config/paper.yaml PROFILE=slurm`.
# docs/paper.md says where the data come from, and which settings here are our assumptions.
name: paper
controls: true
threads: 10
time_limit_seconds: 172800  # 48 h
memory_limit_mb: 180000

datasets:
  - name: fibroblasts
    loader: fibroblasts
    credit: Tsukui et al. 2024, GEO GSE210341
    cell_type: cell_type
    embedding: X_umap
    min_cells: 350  # 1% of the paper's 35,096 cells
  - name: dentate-gyrus
    url: https://github.com/theislab/scvelo_notebooks/raw/master/data/DentateGyrus/10X43_1.h5ad
    checksum: git-blob:3f9da271f7a70e600c6e0f7e5f8ea4199f1d9841
    credit: Hochgerner et al. 2018, as distributed with scVelo
    keep:
      clusters: [nIPC, Neuroblast, Granule immature, Granule mature]
    min_cells: 20
    test: false
    fidelity: true

scenarios:
  - &paper
    name: paper
    reference: dentate-gyrus
    n_cells: [1000, 5000, 10000, 50000, 100000]
    replicates: 3
    pseudotime: inferred
  - {<<: *paper, name: paper-scdesign3, simulator: scdesign3}
  - {<<: *paper, name: true-time, pseudotime: given}
  - {<<: *paper, name: no-trajectory, settings: {trajectory: false}}
  - {<<: *paper, name: all-null, pseudotime: given, settings: {de_fraction: 0, correlated: false}}
  - {<<: *paper, name: weak, pseudotime: given, settings: {fold_change: [1.2, 2]}}
  - {<<: *paper, name: depth-drift, pseudotime: given, settings: {depth_drift: 2}}
  - {<<: *paper, name: batch, pseudotime: given, settings: {batches: 4, batch_confounding: 0.7}}
  - {<<: *paper, name: tied-time, pseudotime: given, settings: {time_points: 5}}

methods:
  - ptde
  - ptde-unadjusted
  - {name: spearman, threads: 1}
  - pseudotimede-fast
  - {name: pseudotimede-fast-thinned, adapter: pseudotimede-fast, params: {thin_to: 0.05}}
  - {name: pseudotimede-fix, shards: {50000: 4, fibroblasts: 16}}
  - {name: tradeseq, shards: {50000: 4, fibroblasts: 16}}
  - {name: nbgam, shards: {50000: 4, fibroblasts: 16}}
  - {name: deseq2, threads: 1}
  - {name: glmgampoi, threads: 1}
  - {name: edger, threads: 1}
  - {name: tdeseq, only: [paper, paper-scdesign3], params: {model: lmm}}
  - {name: pseudotimede-permute, only: [paper, paper-scdesign3], shards: {1000: 2, 5000: 10, 50000: 40}}
