# Where the depth adjustment is hardest pressed, with enough replicates to average the FDR.
name: stress

scenarios:
  - &drift
    name: depth-drift
    n_cells: [400, 2000, 10000, 100000]
    replicates: {400: 10, 10000: 5, 100000: 2}
    settings: {depth_drift: 2}
  - {<<: *drift, name: drift-and-batch, settings: {depth_drift: 2, batches: 4, batch_confounding: 0.7}}
  - {<<: *drift, name: drift-and-ties, settings: {depth_drift: 2, time_points: 5}}
  - {<<: *drift, name: strong, settings: {depth_drift: 2, fold_change: [2, 12]}}
  - {<<: *drift, name: twentyfold-drift, settings: {depth_drift: 20}}

methods: [ptde, ptde-unadjusted]
