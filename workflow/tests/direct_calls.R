# What an R user would type to run each package: direct_calls.R METHOD FOLDER SEED.
# It shares no code with the adapters or the bridge.
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[2])
everything <- t(as.matrix(read.csv("counts.csv", row.names = 1)))
obs <- read.csv("obs.csv", row.names = 1, stringsAsFactors = TRUE)
genes <- readLines("genes.txt")
counts <- everything[genes, ]
time <- obs$pseudotime
unit <- function(x) (x - min(x)) / (max(x) - min(x))
cell_table <- function(x) tibble::tibble(cell = rownames(obs)[!is.na(x)], pseudotime = unit(x[!is.na(x)]))
pseudotime_de <- function(subsamples) {
  sce <- SingleCellExperiment::SingleCellExperiment(list(counts = everything))
  PseudotimeDE::runPseudotimeDE(genes, cell_table(time), subsamples, sce, model = "nb", mc.cores = 1)
}

calls <- list(
  "pseudotimede-fast" = function() {
    table <- tibble::tibble(cell = rownames(obs), pseudotime = time)
    PseudotimeDE::runTauStarDE(genes, table, everything, mc.cores = 1)$taustar.pv
  },
  "pseudotimede-fix" = function() pseudotime_de(NULL)$fix.pv,
  "pseudotimede-permute" = function() {
    pseudotime_de(unname(lapply(read.csv("subsamples.csv"), cell_table)))$para.pv
  },
  tradeseq = function() {
    models <- tradeSeq::fitGAM(
      everything,
      pseudotime = time, cellWeights = rep(1, nrow(obs)), U = model.matrix(~batch, obs),
      genes = genes, verbose = FALSE
    )
    tradeSeq::associationTest(models, nPoints = 6)$pvalue
  },
  tdeseq = function() {
    logged <- log1p(1e4 * t(t(everything) / obs$size) / mean(colSums(everything)))[genes, ]
    loadNamespace("TDEseq")
    set.seed(as.integer(arguments[3]))
    TDEseq::tdeseq(
      logged,
      stage.id = rank(time, ties.method = "random"), sample.id = rep(1, nrow(obs)),
      cov.id = data.frame(batch = as.integer(obs$batch) - 1), fit.model = "lm", pct = 0
    )$dfTDEseqResults$pvalue
  },
  deseq2 = function() {
    obs$spline <- splines::ns(time, df = 4)
    data <- DESeq2::DESeqDataSetFromMatrix(counts, obs["batch"], ~batch)
    DESeq2::sizeFactors(data) <- scran::calculateSumFactors(everything)
    full <- model.matrix(~ batch + spline, obs)
    DESeq2::design(data) <- full
    data <- DESeq2::DESeq(
      data, "LRT", "glmGamPoi",
      full = full, reduced = model.matrix(~batch, obs),
      useT = TRUE, minmu = 1e-6, minReplicatesForReplace = Inf
    )
    DESeq2::results(data, cooksCutoff = FALSE)$pvalue
  },
  nbgam = function() {
    obs$depth <- log(obs$size)
    apply(counts, 1, function(y) {
      formula <- y ~ batch + s(pseudotime, k = 6, bs = "cr") + offset(depth)
      summary(mgcv::gam(formula, mgcv::nb(), cbind(obs, y), method = "REML"))$s.pv
    })
  },
  glmgampoi = function() {
    fit <- glmGamPoi::glm_gp(counts, ~ batch + splines::ns(pseudotime, 5), obs, size_factors = obs$size)
    glmGamPoi::test_de(fit, reduced_design = ~batch)$pval
  },
  edger = function() {
    design <- model.matrix(~ batch + splines::ns(time, 5), obs)
    data <- edgeR::DGEList(counts, lib.size = obs$size * mean(colSums(counts)))
    fit <- edgeR::glmQLFit(edgeR::estimateDisp(data, design), design)
    edgeR::glmQLFTest(fit, coef = 3:7)$table$PValue
  },
  "edger-pseudobulk" = function() {
    sums <- sapply(levels(obs$sample), \(donor) rowSums(counts[, obs$sample == donor]))
    design <- cbind(1, tapply(obs$condition == "treated", obs$sample, mean))
    data <- edgeR::estimateDisp(edgeR::calcNormFactors(edgeR::DGEList(sums)), design)
    edgeR::glmQLFTest(edgeR::glmQLFit(data, design), coef = 2)$table$PValue
  },
  lamian = function() {
    Lamian::lamian_test(
      log2(1 + t(t(counts) / obs$size)), data.frame(rownames(obs), obs$sample),
      setNames(rank(time), rownames(obs)), cbind(1, tapply(obs$condition == "treated", obs$sample, mean)),
      test.type = "variable", test.method = "chisq", ncores = 1
    )$statistics[genes, "pval.chisq.overall"]
  },
  "tradeseq-conditions" = function() {
    tradeSeq::conditionTest(tradeSeq::fitGAM(
      counts,
      pseudotime = time, cellWeights = rep(1, nrow(obs)), conditions = obs$condition,
      offset = log(obs$size), verbose = FALSE
    ))$pvalue
  },
  "tradeseq-lineages" = function() {
    loadNamespace("tradeSeq")
    set.seed(as.integer(arguments[3]))
    tradeSeq::patternTest(tradeSeq::fitGAM(
      counts,
      pseudotime = matrix(time, nrow(obs), 2), cellWeights = as.matrix(obs[c("weight1", "weight2")]),
      offset = log(obs$size), verbose = FALSE
    ))$pvalue
  },
  scmasigpro = function() {
    library(scMaSigPro)
    path <- character(length(time))
    path[order(time)] <- c("Path2", "Path1")
    object <- create_scmp(
      counts, data.frame(Pseudotime = time, Path = path, row.names = rownames(obs)),
      data.frame(row.names = genes, gene = genes),
      ptime_col = "Pseudotime", path_col = "Path"
    )
    object <- sc.set.poly(sc.squeeze(object), poly_degree = 3)
    object <- sc.p.vector(object, p_value = 1, min_na = 1, log_offset = TRUE, verbose = FALSE)
    object@Profile@p_values[genes]
  }
)
writeLines(sprintf("%.17g", calls[[arguments[1]]]()), "pvalues.txt")
