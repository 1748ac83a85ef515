# TDEseq's linear model on log-normalised counts. It wants time points, so continuous pseudotime
# becomes tie-broken ranks or, with `bins`, that many equal groups. So do time points beside a
# covariate, on which it would meet a singular matrix. `model: lmm` is its default mixed model.
#| requires: [TDEseq, pbmcapply]
#| install: https://github.com/fanyue322/TDEseq
#| params: {bins: null, model: lm}
#| subset: exact
#| seconds_per_million: 300
#| bytes_per_value: 400

MOST_TIME_POINTS <- 20

prepare <- function(counts, cells, job) {
  job$size_factors * mean(Matrix::colSums(counts))
}

run <- function(counts, cells, job) {
  stage <- cells$pseudotime
  if (length(unique(stage)) > MOST_TIME_POINTS || length(job$covariates)) {
    stage <- rank(stage, ties.method = "random")
    if (!is.null(job$params$bins)) stage <- ceiling(stage * job$params$bins / length(stage))
  }
  result <- TDEseq::tdeseq(
    log1p(sweep(counts, 2, 1e4 / job$shared, "*")),
    stage.id = stage, sample.id = rep("sample", ncol(counts)),
    cov.id = if (length(job$covariates)) {
      data.frame(model.matrix(~., cells[job$covariates])[, -1, drop = FALSE])
    },
    fit.model = job$params$model, pct = 0, num.core = job$threads
  )$dfTDEseqResults
  setNames(result$pvalue[match(rownames(counts), result$gene)], rownames(counts))
}
