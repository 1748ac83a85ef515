# The default, for a laptop: the reference run's scenarios that need no data file.
# docs/configuration.md explains the keys.
name: default
controls: true
# The R peers' answers for these very matrices. `make fresh` runs those that are installed instead.
kept: results/reference/kept
time_limit_seconds: 5400

datasets:
  - {name: pbmc-cells, loader: pbmc, credit: "10x Genomics, as distributed with scanpy", test: false}

scenarios:
  - name: paper
    n_cells: [1000, 5000, 10000, 50000, 100000]
    replicates: {1000: 3, 50000: 1}
    pseudotime: inferred
  - {name: paper-true-time, n_cells: [10000], replicates: 3}
  - &small {name: true-time, n_cells: [1000], replicates: 3}
  - {<<: *small, name: all-null, settings: {de_fraction: 0, correlated: false}}
  - {<<: *small, name: weak, settings: {fold_change: [1.5, 4]}}
  - {<<: *small, name: depth-drift, settings: {depth_drift: 2}}
  - {<<: *small, name: batch, settings: {batches: 4, batch_confounding: 0.7}}
  - {<<: *small, name: dispersion, simulator: dispersion, n_cells: [2000], n_genes: 1000}
  - {<<: *small, name: heavy-tails, simulator: heavy-tails, n_cells: [2000], n_genes: 1000}
  - {<<: *small, name: pbmc-planted, simulator: planted, reference: pbmc-cells, n_cells: [700], n_genes: 700}
  - {<<: *small, name: donors, simulator: donors, n_cells: [2000]}
  - {<<: *small, name: fork, simulator: fork, n_cells: [1500]}

methods:
  - ptde
  - {name: ptde-unadjusted, only: [paper, depth-drift]}
  - {name: pseudotimede-fast, only: [paper, paper-true-time, weak, depth-drift, pbmc-planted], gene_sample: {weak: 1000, depth-drift: 1000}}
  - &slow {name: tradeseq, only: [paper], gene_sample: {50000: 200}}
  - {<<: *slow, name: pseudotimede-fix}
  - {name: pseudotimede-permute, only: [paper], max_cells: 1000, replicates: 1, gene_sample: 400}
  - {<<: *slow, name: tdeseq}
  - name: tdeseq-mixed
    adapter: tdeseq
    params: {model: lmm}
    only: [paper]
    replicates: 1
    gene_sample: {1000: 100, 5000: 4}
    memory_limit_mb: 12000
  - {name: glmgampoi, gene_sample: {50000: 200, dispersion: 500, heavy-tails: 500}}
  - {name: pearson, only: [paper, weak, depth-drift, pbmc-planted], max_cells: 10000}
  - {name: morans-i, only: [weak, depth-drift, pbmc-planted]}
  - {name: nbgam, only: [batch], gene_sample: 200}
  - {name: edger, only: [true-time, batch, heavy-tails], gene_sample: 500}
  - name: pseudotimede-fast-thinned
    adapter: pseudotimede-fast
    params: {thin_to: 0.05}
    only: [depth-drift, dispersion, heavy-tails]
    gene_sample: 1000
  - {name: tradeseq-offset, adapter: tradeseq, params: {own_offset: false}, only: [true-time, batch], gene_sample: 200}
  - ptde-conditions
  - {name: edger-pseudobulk, params: {bins: {grid: [1, 3]}}}
  - pydeseq2-pseudobulk
  - {name: lamian, gene_sample: 500}
  - {name: tradeseq-conditions, gene_sample: 200}
  - ptde-lineages
  - {name: tradeseq-lineages, gene_sample: 300}
