# The run kept in results/reference: `make reference`, with the R packages installed.
name: reference
controls: true
kept: results/reference/kept
time_limit_seconds: 5400

datasets:
  - &pancreas
    name: pancreas-cells
    loader: pancreas
    credit: Bastidas-Ponce et al. 2019; 1,000 cells as distributed with the R package scplotter
    test: false
  - <<: *pancreas
    name: pancreas
    pseudotime: pseudotime_lineage1
    cell_type: cell_type
    embedding: X_umap
    min_cells: 10
    test: true
    fidelity: true
  - name: paul-cells
    loader: paul
    credit: Paul et al. 2015, as distributed with the R package tradeSeq
    test: false
  - {name: pbmc-cells, loader: pbmc, credit: "10x Genomics, as distributed with scanpy", test: false}

scenarios:
  - name: paper
    n_cells: [1000, 5000, 10000, 50000, 100000]
    replicates: {1000: 3, 50000: 1}
    pseudotime: inferred
  - name: paper-scdesign3
    simulator: scdesign3
    reference: pancreas
    n_cells: [10000]
    replicates: 3
    pseudotime: inferred
  - {name: paper-true-time, n_cells: [10000], replicates: 3}
  - &small {name: true-time, n_cells: [1000], replicates: 3}
  # Independent genes, which a KS test over genes assumes.
  - {<<: *small, name: all-null, settings: {de_fraction: 0, correlated: false}}
  - {<<: *small, name: weak, settings: {fold_change: [1.5, 4]}}
  - {<<: *small, name: depth-drift, settings: {depth_drift: 2}}
  - {<<: *small, name: batch, settings: {batches: 4, batch_confounding: 0.7}}
  - {<<: *small, name: tied-time, settings: {time_points: 5, batches: 2, fold_change: [1.5, 4]}}
  - {<<: *small, name: faint, pseudotime: inferred, settings: {effect: 0.35}}
  - {<<: *small, name: no-trajectory, pseudotime: inferred, settings: {trajectory: false}}
  - {<<: *small, name: dispersion, simulator: dispersion, n_cells: [2000], n_genes: 1000}
  - {<<: *small, name: heavy-tails, simulator: heavy-tails, n_cells: [2000], n_genes: 1000}
  - {<<: *small, name: programs, simulator: programs, n_cells: [2000]}
  - &planted {<<: *small, name: pancreas-planted, simulator: planted, reference: pancreas-cells}
  - {<<: *planted, name: pancreas-null, settings: {de_fraction: 0}}
  - {<<: *planted, name: pancreas-drift, settings: {depth_drift: 3}}
  - {<<: *planted, name: pancreas-narrow, settings: {fold_change: [4, 12], peak_width: 0.03}}
  - {<<: *planted, name: paul-drift, reference: paul-cells, settings: {depth_drift: 3, fold_change: [1.5, 4]}}
  - {<<: *planted, name: pbmc-planted, reference: pbmc-cells, n_cells: [700], n_genes: 700}
  - {<<: *small, name: donors, simulator: donors, n_cells: [2000]}
  - {<<: *small, name: fork, simulator: fork, n_cells: [1500]}

methods:
  - ptde
  - {name: ptde-measured, adapter: ptde, params: {inferred: false}, only: [weak, programs, pancreas-planted]}
  - {name: ptde-unadjusted, only: [paper, paper-scdesign3, paper-true-time, true-time, depth-drift, pancreas]}
  - name: pseudotimede-fast
    only: [paper, paper-scdesign3, paper-true-time, weak, depth-drift, pancreas-planted, pancreas-narrow, pbmc-planted, pancreas]
    gene_sample: {weak: 1000, depth-drift: 1000, pancreas-planted: 1000, pancreas-narrow: 1000}
  - &slow
    name: tradeseq
    only: [paper, paper-scdesign3, paper-true-time, pancreas]
    replicates: {paper-true-time: 1}
    gene_sample: {50000: 200}
  - {<<: *slow, name: pseudotimede-fix}
  - {name: pseudotimede-permute, only: [paper], max_cells: 1000, replicates: 1, gene_sample: 400}
  - {name: tdeseq, only: [paper, paper-scdesign3, paper-true-time, true-time], gene_sample: {50000: 200, true-time: 200}}
  - name: tdeseq-mixed
    adapter: tdeseq
    params: {model: lmm}
    only: [paper]
    replicates: 1
    gene_sample: {1000: 100, 5000: 4}
    memory_limit_mb: 12000
  - {name: glmgampoi, gene_sample: {50000: 200, dispersion: 500, heavy-tails: 500, programs: 500}}
  - name: edger
    only: [true-time, batch, heavy-tails, pancreas-planted, pancreas-null, pancreas-drift, paul-drift]
    max_cells: 2000
    gene_sample: 500
  - name: pseudotimede-fast-thinned
    adapter: pseudotimede-fast
    params: {thin_to: 0.05}
    only: [depth-drift, dispersion, heavy-tails, programs, pancreas-drift, paul-drift]
    gene_sample: 1000
  - name: tradeseq-offset
    adapter: tradeseq
    params: {own_offset: false}
    only: [true-time, batch, pancreas-drift, pancreas-narrow]
    gene_sample: 200
  - {name: deseq2, only: [batch], gene_sample: 200}
  - {name: nbgam, only: [batch, pancreas-narrow], gene_sample: 200}
  - {name: scmasigpro, only: [paper], max_cells: 10000, replicates: 1}
  - ptde-conditions
  - {name: edger-pseudobulk, params: {bins: {grid: [1, 3]}}}
  - {name: lamian, gene_sample: 500}
  - {name: tradeseq-conditions, gene_sample: 200}
  - ptde-lineages
  - {name: tradeseq-lineages, gene_sample: 300}
