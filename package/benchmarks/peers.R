# Print the CPU seconds of each named R method on one thread.
# Arguments: a folder with counts.bin (int32, cell after cell), time.bin and sizes.bin, the number of
# genes, and the methods.
arguments <- commandArgs(trailingOnly = TRUE)

read_all <- function(name, what, size) {
  path <- file.path(arguments[1], name)
  readBin(path, what, n = file.size(path) / size, size = size)
}
counts <- matrix(read_all("counts.bin", "integer", 4), nrow = as.integer(arguments[2]))
dimnames(counts) <- list(paste0("g", seq_len(nrow(counts))), paste0("c", seq_len(ncol(counts))))
cells <- data.frame(cell = colnames(counts), pseudotime = read_all("time.bin", "double", 8))
sizes <- read_all("sizes.bin", "double", 8)

fast <- function(mode) {
  function(genes) PseudotimeDE::runTauStarDE(genes, cells, counts, mode = mode, mc.cores = 1)$taustar.pv
}
spline <- function(genes) {
  design <- model.matrix(~ splines::ns(cells$pseudotime, 5))
  fit <- glmGamPoi::glm_gp(counts[genes, ], design, size_factors = sizes, on_disk = FALSE)
  glmGamPoi::test_de(fit, reduced_design = design[, 1, drop = FALSE])$pval
}
methods <- list(
  fast = list(package = "PseudotimeDE", run = fast("auto")),
  asymptotic = list(package = "PseudotimeDE", run = fast("asymptotic")),
  glmGamPoi = list(package = "glmGamPoi", run = spline)
)

for (method in methods[arguments[-(1:2)]]) {
  if (!requireNamespace(method$package, quietly = TRUE)) {
    cat("nan\n")
    next
  }
  method$run(rownames(counts)[1:20]) # the warm-up loads the packages that it calls
  spent <- system.time(pvalues <- method$run(rownames(counts)))
  stopifnot(mean(is.na(pvalues)) < 0.05) # failing fast is not speed
  cat(sum(spent[c("user.self", "sys.self", "user.child", "sys.child")]), "\n")
}
