# The calls behind scdesign3.py. A cells x genes matrix by rows is R's genes x cells by columns.

fit <- function(counts, time, seed, model) {
  set.seed(seed)
  counts <- matrix(readBin(counts, "integer", file.size(counts) / 4), ncol = length(time))
  dimnames(counts) <- list(paste0("gene", seq_len(nrow(counts))), paste0("cell", seq_along(time)))
  cells <- SingleCellExperiment::SingleCellExperiment(
    list(counts = counts), colData = data.frame(pseudotime = time)
  )
  data <- scDesign3::construct_data(
    cells, celltype = NULL, pseudotime = "pseudotime", spatial = NULL, other_covariates = NULL,
    corr_by = "1"
  )
  # One dispersion for each gene: t* would detect its change in a gene that is meant to be null.
  margins <- scDesign3::fit_marginal(
    data, mu_formula = "s(pseudotime, k = 10, bs = 'cr')", sigma_formula = "1", family_use = "nb",
    n_cores = 1
  )
  copula <- scDesign3::fit_copula(
    cells, "counts", data$dat, marginal_list = margins, family_use = "nb", n_cores = 1
  )
  parameters <- scDesign3::extract_para(
    cells, marginal_list = margins, n_cores = 1, family_use = "nb",
    new_covariate = data$newCovariate, data = data$dat
  )
  # With fewer cells than genes the correlations are singular, and draws then differ by machine.
  correlations <- lapply(copula$copula_list, \(r) 0.999 * r + 0.001 * diag(nrow(r)))
  fitted <- list(cells = cells, data = data, correlations = correlations)
  saveRDS(c(fitted, parameters), model, compress = FALSE)
}

draw <- function(model, n_cells, n_de, seed, folder) {
  loadNamespace("SingleCellExperiment")
  fitted <- readRDS(model)
  set.seed(seed)
  mean <- fitted$mean_mat
  is_de <- rank(-apply(log(mean), 2, sd), ties.method = "first") <= n_de
  mean[, !is_de] <- rep(colMeans(mean)[!is_de], each = nrow(mean))

  # New cells take the times of real ones, as scDesign3's own draw of times needs rvinecopulib.
  like <- sample(nrow(mean), n_cells, replace = TRUE)
  new_cells <- data.frame(pseudotime = fitted$data$dat$pseudotime[like], corr_group = 1)
  counts <- scDesign3::simu_new(
    fitted$cells, mean_mat = mean[like, ], sigma_mat = fitted$sigma_mat[like, ],
    zero_mat = as.matrix(fitted$zero_mat)[like, ], copula_list = fitted$correlations, n_cores = 1,
    family_use = "nb", input_data = fitted$data$dat, new_covariate = new_cells,
    filtered_gene = fitted$data$filtered_gene
  )
  writeBin(as.integer(counts), file.path(folder, "counts"))
  writeBin(as.integer(is_de), file.path(folder, "is_de"))
  writeBin(new_cells$pseudotime, file.path(folder, "time"))
}
