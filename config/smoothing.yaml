# kNN-smoothing before pseudotime inference, and before the test: docs/smoothing.md.
name: smoothing

scenarios:
  - &base {name: true-time, n_cells: [1000], replicates: 3}
  - &paper {<<: *base, name: paper, pseudotime: principal-curve}
  - {<<: *paper, name: paper-smoothed, smooth: 16}
  - &faint {<<: *paper, name: faint, settings: {effect: 0.35}}
  - {<<: *faint, name: faint-smoothed, smooth: 16}

methods:
  - ptde
  - {name: ptde-smoothed-k4, adapter: ptde-smoothed, params: {k: 4}, only: [true-time]}
  - {name: ptde-smoothed-k16, adapter: ptde-smoothed, params: {k: 16}, only: [true-time]}
