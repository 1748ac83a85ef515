# The default, for a laptop: the reference run's scenarios that need no data file.
# docs/configuration.md explains the keys.
name: default
controls: true
# R peers' answers for these very matrices. Without this line, those that are installed run here.
kept: results/reference/kept.zip

datasets:
  - {name: pbmc-cells, loader: pbmc, credit: "10x Genomics, as distributed with scanpy", test: false}

scenarios:
  - name: paper
    n_cells: [1000, 10000, 100000]
    replicates: {1000: 3, 10000: 1}
    pseudotime: inferred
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
  - {name: spearman, only: [paper], gene_sample: {100000: 200}}
  - {name: quasipoisson, only: [paper, pbmc-planted], max_cells: 1000, gene_sample: 700}
  - {name: nbgam, only: [batch], gene_sample: 200}
  - name: glmgampoi
    only: [true-time, all-null, weak, depth-drift, batch, dispersion, heavy-tails, pbmc-planted]
    gene_sample: {1000: 1000, 2000: 500}
  - {name: edger, only: [true-time, batch, heavy-tails], gene_sample: 500}
  - {name: pseudotimede-fast, only: [weak, depth-drift, pbmc-planted], gene_sample: {1000: 1000}}
  - name: pseudotimede-fast-thinned
    adapter: pseudotimede-fast
    params: {thin_to: 0.05}
    only: [depth-drift, dispersion, heavy-tails]
    gene_sample: 1000
  - {name: tradeseq-offset, adapter: tradeseq, params: {own_offset: false}, only: [true-time, batch], gene_sample: 200}
  - ptde-conditions
  - {name: edger-pseudobulk, params: {bins: {grid: [1, 3]}}}
  - {name: lamian, gene_sample: 500}
  - {name: tradeseq-conditions, gene_sample: 200}
  - ptde-lineages
  - {name: tradeseq-lineages, gene_sample: 300}
