# glmGamPoi's quasi-likelihood test of a spline of pseudotime, beside the covariates. Genes share a
# dispersion trend, so a sample of them is close to the whole but not the same.
#| requires: [glmGamPoi]
#| install: https://bioconductor.org/packages/glmGamPoi
#| params: {df: 5}
#| subset: approximate
#| seconds_per_million: 3
#| bytes_per_value: 80

run <- function(counts, cells, job) {
  time <- cells$pseudotime
  curve <- if (length(unique(time)) > job$params$df + 1) splines::ns(time, job$params$df) else factor(time)
  reduced <- model.matrix(if (length(job$covariates)) ~. else ~1, cells[job$covariates])
  full <- cbind(reduced, model.matrix(~curve)[, -1, drop = FALSE])
  fit <- glmGamPoi::glm_gp(counts, full, size_factors = job$size_factors, on_disk = FALSE)
  setNames(glmGamPoi::test_de(fit, reduced_design = reduced)$pval, rownames(counts))
}
