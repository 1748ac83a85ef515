"""Answer each line of principal components with a line of Slingshot's pseudotime."""

import json
import os
import sys

# One cluster gives one lineage, so every cell has a time.
_FIT = """function(points, n_cells, seed) {
  set.seed(seed)
  fit <- slingshot::slingshot(matrix(points, n_cells), rep("all", n_cells))
  as.numeric(slingshot::slingPseudotime(fit)[, 1])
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
