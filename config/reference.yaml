# The run kept in results/reference: `make reference DATA=folder`, with the R packages installed.
name: reference

scenarios:
  - name: paper
    n_cells: [1000, 5000, 10000, 50000, 100000]
    replicates: {1000: 3, 5000: 1, 10000: 3, 50000: 1}
    pseudotime: inferred
  - name: true-time  # the paper's scenario without double dipping
    n_cells: [10000, 100000]
  - name: all-null
    n_cells: [1000, 10000]
    replicates: {1000: 3, 10000: 1}
    # Independent genes, which a KS test over genes assumes.
    settings: {de_fraction: 0, correlated: false}
  - name: weak
    n_cells: [10000]
    settings: {fold_change: [1.2, 2]}
  - name: moderate  # about half of its DE genes can be found at a size that slow methods afford
    n_cells: [1000]
    replicates: 3
    settings: {fold_change: [1.5, 4]}
  - name: depth-drift
    n_cells: [1000]
    replicates: 3
    settings: {depth_drift: 2}
  - name: batch
    n_cells: [1000, 10000]
    replicates: {1000: 3, 10000: 1}
    settings: {batches: 4, batch_confounding: 0.7}
  - name: tied-time
    n_cells: [1000]
    replicates: 3
    settings: {time_points: 5}
  - name: no-trajectory
    n_cells: [1000]
    replicates: 3
    pseudotime: inferred
    settings: {trajectory: false}

datasets:
  - name: pancreas
    path: $DATA/pancreas_15958genes.h5ad
    credit: Bastidas-Ponce et al. 2019; 1,000 cells as distributed with the R package scplotter
    pseudotime: pseudotime_lineage1
    cell_type: cell_type
    embedding: X_umap
    min_cells: 10
    fidelity: true

methods:
  - ptde
  - ptde-unadjusted
  - {name: spearman, replicates: 1, gene_sample: {50000: 200}}
  - {name: pseudotimede-fast, replicates: 1, gene_sample: {true-time: 500}}
  - &gam
    name: pseudotimede-fix
    only: [paper, moderate, depth-drift, pancreas]
    max_cells: 10000
    replicates: 1
    gene_sample: {1000: 600, 5000: 100, 10000: 300, depth-drift: 300, pancreas: 1000}
  - {<<: *gam, name: tradeseq}
  - {<<: *gam, name: deseq2}
  - {<<: *gam, name: nbgam, only: [paper, moderate, depth-drift]}
  - {<<: *gam, name: tdeseq, only: [paper, moderate, depth-drift], max_cells: 50000}
  - {<<: *gam, name: scmasigpro, only: [paper, moderate, depth-drift]}
  - {<<: *gam, name: pseudotimede-permute, only: [paper], max_cells: 1000, gene_sample: 30}
