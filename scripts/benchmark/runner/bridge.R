# The R side of r_worker.py: the steps of measure.Method, over the files of r_input.py.
function(task, folder) {
  for (package in task$requires) loadNamespace(package)
  adapter <- new.env(parent = globalenv())
  source(task$adapter, local = adapter, encoding = "UTF-8")
  if (!is.function(adapter$run)) stop("the adapter defines no function run(counts, cells, job)")

  read <- function(name, mode, size = 4) {
    path <- file.path(folder, name)
    readBin(path, mode, file.size(path) / size, size)
  }
  all_cells <- data.frame(
    task$cells, row.names = task$cell_names, check.names = FALSE, stringsAsFactors = TRUE
  )
  dense <- read("dense", task$mode)
  dim(dense) <- c(length(task$genes), nrow(all_cells))
  dimnames(dense) <- list(task$genes, task$cell_names)
  all_genes <- if (is.function(adapter$prepare)) {
    methods::new(
      methods::getClass("dgCMatrix", where = loadNamespace("Matrix")),
      i = read("indices", "integer"), p = read("indptr", "integer"), x = read("values", "double"),
      Dim = c(length(task$all_genes), nrow(all_cells)),
      Dimnames = list(task$all_genes, task$cell_names)
    )
  }
  job <- list(
    params = task$params, covariates = as.character(task$covariates), threads = task$threads,
    seed = task$seed
  )
  kept <- cells <- counts <- everything <- result <- NULL

  # Left alone, R would only count the warnings. Each is shown once, however many genes raise it.
  shown <- new.env()
  show_once <- function(condition) {
    text <- paste("Warning:", conditionMessage(condition))
    key <- substr(text, 1, 1000)
    if (is.null(shown[[key]])) message(shown[[key]] <- text)
    if (getOption("warn") < 2) tryInvokeRestart("muffleWarning")
  }
  showing_warnings <- function(step) withCallingHandlers(step, warning = show_once)

  list(
    load = function(max_cells) {
      kept <<- round(seq(1, nrow(all_cells), length.out = min(max_cells, nrow(all_cells))))
      whole <- length(kept) == nrow(all_cells)
      cells <<- droplevels(all_cells[kept, , drop = FALSE])
      everything <<- if (whole) all_genes else all_genes[, kept, drop = FALSE]
      job$size_factors <<- task$size_factors[kept]
      if (task$subsamples > 0) {
        times <- matrix(read("subsamples", "double", 8), nrow(all_cells))
        job$subsamples <<- times[kept, seq_len(if (whole) ncol(times) else min(10, ncol(times)))]
      }
      set.seed(job$seed)
    },
    prepare = function() {
      if (!is.null(everything)) {
        job$shared <<- showing_warnings(adapter$prepare(everything, cells, job))
      }
      NULL
    },
    select = function(n_genes) {
      whole <- n_genes == nrow(dense) && length(kept) == ncol(dense)
      counts <<- if (whole) dense else dense[seq_len(n_genes), kept, drop = FALSE]
      result <<- NULL
      gc()
      set.seed(job$seed)
    },
    run = function() {
      result <<- showing_warnings(adapter$run(counts, cells, job))
      NULL
    },
    answer = function() {
      if (is.atomic(result) && !is.null(names(result))) {
        result <- list(gene = names(result), pvalue = result)
      }
      if (!is.list(result) || is.null(result[["gene"]])) {
        stop("run() must return a vector named by gene, or a data frame with a gene column")
      }
      numbers <- lapply(as.list(result)[intersect(task$columns, names(result))], as.double)
      c(list(gene = as.character(result[["gene"]])), lapply(numbers, \(x) replace(x, is.na(x), NaN)))
    }
  )
}
