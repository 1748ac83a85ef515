# ptde alone, for the tables in docs/accuracy.md: `make accuracy`.
name: accuracy

datasets:
  - &paul {name: paul-1, loader: paul, pseudotime: pseudotime_lineage1, test: false}
  - {<<: *paul, name: paul-2, pseudotime: pseudotime_lineage2}
  - {<<: *paul, name: pancreas-1, loader: pancreas}

scenarios:
  - &drift
    name: drift
    n_cells: [400, 10000, 100000]
    replicates: {400: 4, 10000: 3, 100000: 1}
    settings: {depth_drift: 2}
  - {<<: *drift, name: drift-batch, settings: {depth_drift: 2, batches: 4, batch_confounding: 0.7}}
  - {<<: *drift, name: drift-times, settings: {depth_drift: 2, time_points: 5}}
  - <<: *drift
    name: drift-batch-times
    settings: {depth_drift: 2, batches: 4, batch_confounding: 0.7, time_points: 5}
  - {<<: *drift, name: drift-moderate, settings: {depth_drift: 2, fold_change: [2, 12], correlated: false}}
  - {<<: *drift, name: drift-steep, settings: {depth_drift: 20}}
  - &panel {<<: *drift, name: panel-60, n_cells: [10000], n_genes: 60, replicates: 3}
  - {<<: *panel, name: panel-200, n_genes: 200}

  - &calibration {name: null-few-cells, simulator: independent, n_cells: [40], n_genes: 100000}
  - {<<: *calibration, name: null-sparse, n_cells: [1000], settings: {means: [0.005, 0.02]}}
  - {<<: *calibration, name: null-points, n_cells: [200], settings: {ties: [0.8, 0.15, 0.04, 0.01]}}
  - {<<: *calibration, name: null-points-sparse, n_cells: [500], settings: {ties: [0.95, 0.05], means: [0.02, 0.05]}}
  - {<<: *calibration, name: null-one-end, n_cells: [200], settings: {ties: [0.9]}}

  - &flat {name: flat-paul-1, simulator: flat, reference: paul-1, n_cells: [1641], replicates: 2}
  - {<<: *flat, name: beside-paul-1, n_genes: 3504, settings: {real_genes: 3004}}
  - {<<: *flat, name: beside-paul-2, reference: paul-2, n_cells: [1257], n_genes: 3504, settings: {real_genes: 3004}}
  - {<<: *flat, name: beside-pancreas-1, reference: pancreas-1, n_cells: [799], n_genes: 17458, settings: {real_genes: 15958}}

methods:
  - ptde
  - name: ptde-unadjusted
    only: [drift, null-few-cells, null-sparse, null-points, null-points-sparse, null-one-end, flat-paul-1, beside-paul-1, beside-paul-2, beside-pancreas-1]
    replicates: 1
