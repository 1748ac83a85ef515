# Testing genes against a pseudotime inferred from them, and two remedies: docs/double-dipping.md.
name: double-dipping

scenarios:
  - &inferred
    name: none
    n_cells: [1000]
    replicates: 5
    pseudotime: principal-curve
    settings: {trajectory: false}
  - {<<: *inferred, name: faint, n_cells: [1000, 10000], replicates: 3, settings: {effect: 0.35}}
  - {<<: *inferred, name: few-genes, n_cells: [5000], n_genes: 300, replicates: 3, settings: {}}

methods:
  - ptde
  - ptde-cross-fit
  - {name: ptde-synthetic-null, only: [none]}
