# Testing genes against a pseudotime inferred from them, and two remedies: docs/double-dipping.md.
name: double-dipping

scenarios:
  - &inferred
    name: none-independent
    n_cells: [1000]
    replicates: 8
    pseudotime: principal-curve
    settings: {trajectory: false, correlated: false}
  - {<<: *inferred, name: none-correlated, replicates: 40, settings: {trajectory: false}}
  - {<<: *inferred, name: faint, replicates: 4, settings: {effect: 0.35}}
  - {<<: *inferred, name: paper, replicates: 4, settings: {}}

methods:
  - {name: ptde, replicates: 8}
  - {name: ptde-cross-fit, replicates: 8}
  - ptde-synthetic-null
  - name: ptde-per-gene-null
    adapter: ptde-synthetic-null
    params: {per_gene: true}
    only: [paper]
