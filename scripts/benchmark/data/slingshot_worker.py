"""Answer each line of principal components with a line of Slingshot's pseudotime."""

import json
import os
import sys

# One cluster gives one lineage, so every cell has a time. Fitting 100,000 cells takes minutes, so
# beyond 10,000 the curve comes from a sample, and Slingshot projects all cells onto it.
_FIT = """function(points, n_cells, seed) {
  set.seed(seed)
  points <- matrix(points, n_cells)
  fitted <- sort(sample(n_cells, min(n_cells, 10000)))
  fit <- slingshot::slingshot(points[fitted, ], rep("all", length(fitted)))
  if (length(fitted) < n_cells) fit <- slingshot::predict(fit, points)
  as.numeric(slingshot::slingPseudotime(fit, na = FALSE)[, 1])
}"""


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what R prints goes to the log
    from rpy2 import robjects

    fit = robjects.r(_FIT)
    for line in sys.stdin:
        request = json.loads(line)
        points = robjects.FloatVector(request["points"])
        time = fit(points, request["n_cells"], request["seed"] % 2**31)
        print(json.dumps(list(time)), file=replies, flush=True)


if __name__ == "__main__":
    main()
