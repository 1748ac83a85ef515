# The default: every scenario and size on a laptop. Slow methods run on a sample of genes.
# docs/configuration.md explains the keys.
name: default

scenarios:
  - name: paper
    n_cells: [1000, 5000, 10000, 50000, 100000]
    replicates: {1000: 3, 5000: 1}
    pseudotime: inferred
  - name: true-time  # the paper's scenario without double dipping
    n_cells: [10000, 100000]
  - name: all-null
    n_cells: [1000, 10000]
    replicates: {1000: 3, 10000: 1}
    # Independent genes, which a KS test over genes assumes.
    settings: {de_fraction: 0, correlated: false}
  - name: weak
    n_cells: [1000, 10000]
    replicates: {1000: 3, 10000: 1}
    settings: {fold_change: [1.2, 2]}
  - name: depth-drift
    n_cells: [1000, 10000]
    replicates: {1000: 3, 10000: 1}
    settings: {depth_drift: 2}
  - name: batch
    n_cells: [1000, 10000]
    replicates: {1000: 3, 10000: 1}
    settings: {batches: 4, batch_confounding: 0.7}
  - name: tied-time
    n_cells: [1000]
    settings: {time_points: 5}
  - name: no-trajectory
    n_cells: [1000]
    pseudotime: inferred
    settings: {trajectory: false}

methods:
  - ptde
  - ptde-unadjusted
  - {name: spearman, gene_sample: {50000: 200}}
  - name: nbgam
    only: [paper, depth-drift]
    max_cells: 10000
    replicates: 1
    gene_sample: {1000: 150, 5000: 25}
  # These run once you have installed them: see docs/r-methods.md.
  - {name: pseudotimede-fast, only: [paper], replicates: 1, gene_sample: {5000: 400, 50000: 50}}
  - &slow {name: pseudotimede-fix, only: [paper], max_cells: 1000, replicates: 1, gene_sample: 150}
  - {<<: *slow, name: tradeseq}
  - {<<: *slow, name: tdeseq}
  - {<<: *slow, name: deseq2}
  - {<<: *slow, name: pseudotimede-permute, gene_sample: 6}
