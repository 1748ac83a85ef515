# Write to costs.txt the CPU seconds of each named R method on one thread, and its heap's growth;
# and to pvalues.txt a line of its p-values.
# Arguments: a folder with counts.bin (int32, cell after cell) and cells.csv, the folder of the
# workflow's adapters, and the methods.
arguments <- commandArgs(trailingOnly = TRUE)
in_folder <- function(name) file.path(arguments[1], name)

obs <- read.csv(in_folder("cells.csv"))
counts <- readBin(in_folder("counts.bin"), "integer", file.size(in_folder("counts.bin")) / 4)
counts <- matrix(counts, ncol = nrow(obs))
dimnames(counts) <- list(paste0("g", seq_len(nrow(counts))), paste0("c", seq_len(ncol(counts))))
cells <- data.frame(cell = colnames(counts), pseudotime = obs$time)
sizes <- obs$size

fast <- function(mode, values = counts) {
  function(genes) PseudotimeDE::runTauStarDE(genes, cells, values, mode = mode, mc.cores = 1)$taustar.pv
}
spline <- function(genes) {
  design <- model.matrix(~ splines::ns(cells$pseudotime, 5))
  fit <- glmGamPoi::glm_gp(counts[genes, ], design, size_factors = sizes, on_disk = FALSE)
  glmGamPoi::test_de(fit, reduced_design = design[, 1, drop = FALSE])$pval
}
# `columns` is evaluated only if the method is run.
adapter <- function(name, params, columns) {
  function(genes) {
    source(file.path(arguments[2], name), local = TRUE)
    job <- list(params = params, covariates = character(), threads = 1, size_factors = sizes)
    run(counts[genes, ], data.frame(columns, row.names = colnames(counts)), job)
  }
}
lamian <- adapter("lamian.R", list(method = "chisq"), list(
  pseudotime = obs$time, sample = paste0("s", obs$sample), condition = factor(obs$group)
))
tradeseq <- adapter("tradeseq-lineages.R", list(nknots = 6), list(
  pseudotime = obs$time, weight1 = is.finite(obs$first) + 0, weight2 = is.finite(obs$second) + 0
))
count_model <- function(name, df) adapter(name, list(df = df), list(pseudotime = obs$time))
methods <- list(
  fast = list(package = "PseudotimeDE", run = fast("auto")),
  asymptotic = list(package = "PseudotimeDE", run = fast("asymptotic")),
  fast_normalised = list(package = "PseudotimeDE", run = fast("auto", t(t(counts) / sizes))),
  edgeR = list(package = "edgeR", run = count_model("edger.R", 5)),
  edgeR_3 = list(package = "edgeR", run = count_model("edger.R", 3)),
  glmGamPoi_3 = list(package = "glmGamPoi", run = count_model("glmgampoi.R", 3)),
  glmGamPoi = list(package = "glmGamPoi", run = spline),
  Lamian = list(package = "Lamian", run = lamian),
  tradeSeq = list(package = "tradeSeq", run = tradeseq)
)

heap_bytes <- function(column, ...) sum(gc(...)[, column] * c(56, 8)) # of a node, and of a word
report <- function(name, ...) cat(..., "\n", file = in_folder(name), append = TRUE)

for (method in methods[arguments[-(1:2)]]) {
  if (!requireNamespace(method$package, quietly = TRUE)) {
    report("costs.txt", "nan nan")
    report("pvalues.txt", rep("nan", nrow(counts)))
    next
  }
  method$run(rownames(counts)[1:20]) # the warm-up loads the packages that it calls
  before <- heap_bytes("used", reset = TRUE)
  spent <- system.time(pvalues <- method$run(rownames(counts)))
  stopifnot(mean(is.na(pvalues)) < 0.05) # failing fast is not speed
  seconds <- sum(spent[c("user.self", "sys.self", "user.child", "sys.child")])
  report("costs.txt", seconds, heap_bytes("max used") - before)
  report("pvalues.txt", ifelse(is.na(pvalues), "nan", pvalues))
}
