# TDEseq's linear model on log-normalised counts. It wants time points, so continuous pseudotime
# becomes tie-broken ranks or, with `bins`, that many equal groups.
#| requires: [TDEseq, pbmcapply]
#| install: https://github.com/fanyue322/TDEseq
#| params: {bins: null}
#| subset: exact
#| seconds_per_million: 300
#| bytes_per_value: 400

MOST_TIME_POINTS <- 20

prepare <- function(counts, cells, job) {
  pmax(Matrix::colSums(counts), 1)
}

run <- function(counts, cells, job) {
  stage <- cells$pseudotime
  if (length(unique(stage)) > MOST_TIME_POINTS) {
    stage <- rank(stage, ties.method = "random")
    if (!is.null(job$params$bins)) stage <- ceiling(stage * job$params$bins / length(stage))
  }
  result <- TDEseq::tdeseq(
    log1p(sweep(counts, 2, 1e4 / job$shared, "*")),
    stage.id = stage, sample.id = rep("sample", ncol(counts)),
    cov.id = if (length(job$covariates)) {
      data.frame(model.matrix(~., cells[job$covariates])[, -1, drop = FALSE])
    },
    fit.model = "lm", pct = 0, num.core = job$threads
  )$dfTDEseqResults
  setNames(result$pvalue[match(rownames(counts), result$gene)], rownames(counts))
}
