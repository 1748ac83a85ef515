# DESeq2's likelihood-ratio test of a spline of pseudotime, beside the covariates, with the settings
# that its vignette recommends for single cells. Genes share a dispersion trend, so a sample of
# them is close to the whole but not the same.
#| requires: [DESeq2, glmGamPoi, scran]
#| install: https://bioconductor.org/packages/DESeq2
#| params: {df: 4}
#| subset: approximate
#| seconds_per_million: 15
#| bytes_per_value: 150

prepare <- function(counts, cells, job) {
  scran::calculateSumFactors(counts)
}

run <- function(counts, cells, job) {
  reduced <- model.matrix(if (length(job$covariates)) ~. else ~1, cells[job$covariates])
  full <- cbind(reduced, splines::ns(cells$pseudotime, df = job$params$df))
  colnames(full) <- make.names(colnames(full), unique = TRUE)
  data <- DESeq2::DESeqDataSetFromMatrix(counts, cells, full)
  DESeq2::sizeFactors(data) <- job$shared
  data <- DESeq2::DESeq(
    data,
    test = "LRT", full = full, reduced = reduced, fitType = "glmGamPoi",
    useT = TRUE, minmu = 1e-6, minReplicatesForReplace = Inf, quiet = TRUE
  )
  setNames(DESeq2::results(data, cooksCutoff = FALSE)$pvalue, rownames(counts))
}
