# Fit mgcv's negative binomial GAM to each gene. Arguments: cells (time, depth, then a column for
# each gene), the output file, and the basis size. Writes each cell's fitted mean at depth 1.
arguments <- commandArgs(trailingOnly = TRUE)
cells <- read.csv(arguments[1])
k <- as.integer(arguments[3])
fitted <- sapply(cells[-(1:2)], function(y) {
  fit <- mgcv::gam(y ~ s(time, k = k, bs = "cr") + offset(log(depth)),
    data = cbind(cells[1:2], y = y), family = mgcv::nb(), method = "REML"
  )
  fitted(fit) / cells$depth
})
write.csv(fitted, arguments[2], row.names = FALSE)
