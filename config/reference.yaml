# The run kept in results/reference: `make reference DATA=folder`, with the R packages installed.
name: reference

scenarios:
  - name: paper
    n_cells: [1000, 5000, 10000, 50000, 100000]
    replicates: {1000: 3, 50000: 1}
    pseudotime: inferred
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
  - name: pseudotimede-fast
    replicates: 1
    gene_sample: {50000: 200, all-null: 500, weak: 500, depth-drift: 500, batch: 500}
  - &gam
    name: pseudotimede-fix
    only: [paper, pancreas]
    max_cells: 10000
    replicates: 1
    gene_sample: {1000: 400, 5000: 100, 10000: 200, pancreas: 500}
  - {<<: *gam, name: tradeseq}
  - {<<: *gam, name: deseq2}
  - {<<: *gam, name: nbgam, only: [paper]}
  - {<<: *gam, name: tdeseq, only: [paper]}
  - {<<: *gam, name: pseudotimede-permute, only: [paper], max_cells: 1000, gene_sample: 25}
