# A plain negative binomial GAM from mgcv, with the covariates and the size factors.
#| requires: [mgcv]
#| install: https://cran.r-project.org/package=mgcv
#| params: {k: 6}
#| subset: exact
#| seconds_per_million: 80
#| bytes_per_value: 20

run <- function(counts, cells, job) {
  time <- cells$pseudotime
  fixed <- model.matrix(if (length(job$covariates)) ~. else ~1, cells[job$covariates])
  k <- min(job$params$k, length(unique(time)))
  test_gene <- function(gene) {
    y <- counts[gene, ]
    fit <- try(mgcv::gam(
      y ~ 0 + fixed + s(time, k = k, bs = "cr"),
      offset = log(job$size_factors), family = mgcv::nb(), method = "REML"
    ))
    if (inherits(fit, "try-error")) NA_real_ else summary(fit)$s.pv
  }
  pvalues <- parallel::mclapply(rownames(counts), test_gene, mc.cores = job$threads)
  setNames(unlist(pvalues), rownames(counts))
}
