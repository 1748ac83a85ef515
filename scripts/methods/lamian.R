# Lamian's overall test between two conditions, with samples as random effects, on log-normalised
# counts. Its default, `permutation`, fits every model 101 times.
#| task: conditions
#| requires: [Lamian]
#| install: https://github.com/Winnie09/Lamian
#| params: {method: chisq}
#| subset: approximate
#| seconds_per_million: 6
#| bytes_per_value: 100

run <- function(counts, cells, job) {
  samples <- cells[!duplicated(cells$sample), ]
  design <- model.matrix(~., samples[c("condition", job$covariates)])
  rownames(design) <- samples$sample
  result <- Lamian::lamian_test(
    log2(1 + sweep(counts, 2, job$size_factors, "/")),
    cellanno = data.frame(rownames(cells), cells$sample),
    pseudotime = setNames(rank(cells$pseudotime, ties.method = "first"), rownames(cells)),
    design = design, test.type = "variable", test.method = job$params$method,
    overall.only = TRUE, ncores = job$threads, ncores.fit = job$threads
  )$statistics
  setNames(result[rownames(counts), grep("^pval.*overall", colnames(result))], rownames(counts))
}
