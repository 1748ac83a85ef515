# PseudotimeDE's negative binomial GAM, with pseudotime taken as fixed.
#| requires: [PseudotimeDE, SingleCellExperiment]
#| install: https://github.com/dsong-lab/PseudotimeDE
#| params: {model: nb, k: 6}
#| subset: exact
#| seconds_per_million: 100
#| bytes_per_value: 400

run <- function(counts, cells, job) {
  # Its knots lie in [0, 1], and on a plain matrix it returns NA for every gene.
  time <- (cells$pseudotime - min(cells$pseudotime)) / diff(range(cells$pseudotime))
  table <- data.frame(cell = rownames(cells), pseudotime = time)
  data <- SingleCellExperiment::SingleCellExperiment(list(counts = counts))
  # runPseudotimeDE is this loop, but does not pass on `k`, which few time points need.
  k <- min(job$params$k, length(unique(time)))
  pvalues <- parallel::mclapply(rownames(counts), mc.cores = job$threads, function(gene) {
    fit <- try(PseudotimeDE::pseudotimeDE(
      gene, table, NULL, data[gene, ],
      model = job$params$model, k = k, knots = seq(0, 1, length.out = k)
    ))
    if (inherits(fit, "try-error")) NA_real_ else as.double(fit$fix.pv)
  })
  setNames(unlist(pvalues), rownames(counts))
}
