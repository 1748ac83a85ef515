"""Why a gene has no p-value. Kernels return these codes, and tables show the names."""

STATUSES = (
    "ok",
    "not_detected",
    "too_few_cells",
    "constant",
    "explained_by_covariates",
    "not_compared",
)
OK, NOT_DETECTED, TOO_FEW_CELLS, CONSTANT, EXPLAINED, NOT_COMPARED = range(len(STATUSES))
