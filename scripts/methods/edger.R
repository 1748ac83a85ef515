# edgeR's quasi-likelihood F test of a spline of pseudotime, beside the covariates. Genes share a
# dispersion trend, so a sample of them is close to the whole but not the same.
#| requires: [edgeR]
#| install: https://bioconductor.org/packages/edgeR
#| params: {df: 5}
#| subset: approximate
#| seconds_per_million: 9
#| bytes_per_value: 80

run <- function(counts, cells, job) {
  time <- cells$pseudotime
  curve <- if (length(unique(time)) > job$params$df + 1) splines::ns(time, job$params$df) else factor(time)
  fixed <- model.matrix(if (length(job$covariates)) ~. else ~1, cells[job$covariates])
  design <- cbind(fixed, model.matrix(~curve)[, -1, drop = FALSE])
  data <- edgeR::DGEList(counts, lib.size = job$size_factors * mean(colSums(counts)))
  fit <- edgeR::glmQLFit(edgeR::estimateDisp(data, design, tagwise = FALSE), design)
  test <- edgeR::glmQLFTest(fit, coef = seq(ncol(fixed) + 1, ncol(design)))
  setNames(test$table$PValue, rownames(counts))
}
