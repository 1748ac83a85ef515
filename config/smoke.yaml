# Every part of the workflow in about a minute. Its figures mean little.
name: smoke
controls: true

scenarios:
  - {name: paper, n_cells: [300], n_genes: 300, pseudotime: principal-curve}

methods:
  - ptde
  - ptde-unadjusted
  - {name: spearman, shards: 2}
  - {name: nbgam, gene_sample: 20, shards: 2}
