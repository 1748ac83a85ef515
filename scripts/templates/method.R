# A template: copy it anywhere, and put your test in run(). See docs/adding-methods.md.
#| requires: [splines]
#| install: https://www.r-project.org/
#| params: {df: 3}
#| subset: exact

# It gets the genes to test, as a dense genes x cells matrix, and gives each a p-value or NA.
run <- function(counts, cells, job) {
  spline <- splines::ns(cells$pseudotime, df = job$params$df)
  fixed <- model.matrix(if (length(job$covariates)) ~. else ~1, cells[job$covariates])
  apply(counts, 1, function(y) {
    fit <- glm(y ~ fixed + spline, family = quasipoisson, offset = log(job$size_factors))
    anova(fit, test = "F")["spline", "Pr(>F)"]
  })
}
