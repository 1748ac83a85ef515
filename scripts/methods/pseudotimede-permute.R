# PseudotimeDE with its permutation null over re-inferred pseudotimes; the parametric p-value.
#| requires: [PseudotimeDE, SingleCellExperiment]
#| install: https://github.com/dsong-lab/PseudotimeDE
#| params: {model: nb}
#| subset: exact
#| subsamples: 100
#| seconds_per_million: 6000
#| bytes_per_value: 400

as_table <- function(time, cells) {
  table <- na.omit(data.frame(cell = rownames(cells), pseudotime = time))
  table$pseudotime <- (table$pseudotime - min(table$pseudotime)) / diff(range(table$pseudotime))
  table
}

prepare <- function(counts, cells, job) {
  lapply(asplit(job$subsamples, 2), \(time) as_table(as.vector(time), cells))
}

run <- function(counts, cells, job) {
  result <- PseudotimeDE::runPseudotimeDE(
    gene.vec = rownames(counts),
    ori.tbl = as_table(cells$pseudotime, cells), sub.tbl = job$shared,
    mat = SingleCellExperiment::SingleCellExperiment(list(counts = counts)),
    model = job$params$model, mc.cores = job$threads, SIMPLIFY = FALSE
  )
  setNames(vapply(result, \(gene) as.double(gene$para.pv), 0), rownames(counts))
}
