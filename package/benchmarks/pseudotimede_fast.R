# Print the CPU seconds of PseudotimeDE-fast on one thread, in each of the given modes.
# Arguments: a folder with counts.bin (int32, cell after cell) and time.bin, the number of genes, modes.
arguments <- commandArgs(trailingOnly = TRUE)
if (!requireNamespace("PseudotimeDE", quietly = TRUE)) quit(status = 3)

read_all <- function(name, what, size) {
  path <- file.path(arguments[1], name)
  readBin(path, what, n = file.size(path) / size, size = size)
}
counts <- matrix(read_all("counts.bin", "integer", 4), nrow = as.integer(arguments[2]))
dimnames(counts) <- list(paste0("g", seq_len(nrow(counts))), paste0("c", seq_len(ncol(counts))))
cells <- data.frame(cell = colnames(counts), pseudotime = read_all("time.bin", "double", 8))

run <- function(genes, mode) PseudotimeDE::runTauStarDE(genes, cells, counts, mode = mode, mc.cores = 1)
for (mode in arguments[-(1:2)]) {
  run(rownames(counts)[1:3], mode) # the warm-up loads the packages that it calls
  spent <- system.time(result <- run(rownames(counts), mode))
  stopifnot(mean(is.na(result$taustar.pv)) < 0.05) # failing fast is not speed
  cat(sum(spent[c("user.self", "sys.self", "user.child", "sys.child")]), "\n")
}
