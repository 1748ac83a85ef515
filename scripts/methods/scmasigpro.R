# scMaSigPro's polynomial GLM on counts summed in bins of pseudotime. It insists on two paths, so
# cells are dealt alternately into two copies of the one lineage. Its size factors come from the
# genes that it is given, and it takes no covariates. Binning costs more than the fits, so the time
# on a sample of genes says little of the whole: give it them all.
#| requires: [scMaSigPro]
#| install: https://github.com/BioBam/scMaSigPro
#| params: {poly_degree: 3, log_offset: true}
#| subset: approximate
#| seconds_per_million: 3
#| bytes_per_value: 60

run <- function(counts, cells, job) {
  path <- paste0("Path", 1 + rank(cells$pseudotime, ties.method = "first") %% 2)
  object <- scMaSigPro::create_scmp(
    counts, data.frame(time = cells$pseudotime, path, row.names = rownames(cells)),
    feature_data = data.frame(gene = rownames(counts), row.names = rownames(counts)),
    ptime_col = "time", path_col = "path"
  )
  object <- scMaSigPro::sc.squeeze(object)
  object <- scMaSigPro::sc.set.poly(object, job$params$poly_degree)
  # It keeps its p-values only if some gene passes `p_value`.
  object <- scMaSigPro::sc.p.vector(
    object,
    p_value = 1, min_na = 1, log_offset = job$params$log_offset, verbose = FALSE,
    parallel = job$threads > 1, n_cores = job$threads
  )
  setNames(object@Profile@p_values[rownames(counts)], rownames(counts))
}
