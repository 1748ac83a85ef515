# edgeR's quasi-likelihood F test on each sample's summed counts. With `bins` above 1 it tests each
# stretch of pseudotime apart, and joins a gene's p-values by Simes' rule.
#| task: conditions
#| requires: [edgeR]
#| install: https://bioconductor.org/packages/edgeR
#| params: {bins: 1}
#| seconds_per_million: 1
#| bytes_per_value: 20

run <- function(counts, cells, job) {
  stretch <- ceiling(rank(cells$pseudotime) * job$params$bins / nrow(cells))
  pvalues <- vapply(split(seq_len(nrow(cells)), stretch), function(chosen) {
    sums <- t(rowsum(t(counts[, chosen]), as.character(cells$sample[chosen])))
    samples <- cells[match(colnames(sums), cells$sample), c("condition", job$covariates), drop = FALSE]
    design <- model.matrix(~., samples)
    data <- edgeR::estimateDisp(edgeR::calcNormFactors(edgeR::DGEList(sums)), design)
    fit <- edgeR::glmQLFit(data, design)
    edgeR::glmQLFTest(fit, coef = which(attr(design, "assign") == 1))$table$PValue
  }, numeric(nrow(counts)))
  setNames(apply(pvalues, 1, \(p) min(p.adjust(p, "BH"))), rownames(counts))
}
