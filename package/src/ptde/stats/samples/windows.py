"""The difference in each window of time, which assumes nothing about the other windows."""

import numpy as np

from ptde._compiled.jit import Floats
from ptde.design.contrast import Contrast
from ptde.stats.samples.gls import Fit, fit
from ptde.stats.samples.table import Departures

_HALF = 0.5  # added to a count, it takes the bias out of the logarithm


def fit_windows(
    found: Departures, contrast: Contrast, variances: Floats, window_basis: Floats
) -> Fit:
    """A fit of the level alone. Its arrays end in windows x genes, and it has no residuals."""
    among_cells = _information(found, contrast.bins.windows())
    # The fit takes the samples' variances in a mean window, and is then scaled to each one's own.
    by_term = variances.mean(axis=0) * window_basis**2
    by_unit = variances @ (window_basis**2).mean(axis=0)
    kinds = np.stack([by_term[:, 0], by_term[:, 1:].sum(axis=1)]) / max(by_unit.mean(), 1e-300)
    z, root, shares = (
        field.reshape(*field.shape[:-1], len(window_basis), -1)
        for field in fit(among_cells, contrast, by_unit[:, None])[:3]
    )
    shares = shares.sum(axis=0)
    scale = np.sqrt(1.0 + shares * (kinds.sum(axis=0)[:, None] - 1.0))
    shares = shares * kinds[:, None, :, None] / scale**2
    return Fit(z / scale, root / scale[:, None], shares, np.empty(0))


def _information(found: Departures, windows: Floats) -> Floats:
    """A window may expect a small part of one count, so its ratio is not linearised."""
    expected = windows @ found.precisions + 1e-300
    smooth = windows @ (found.precisions * found.smooth)
    observed = windows @ (found.precisions * found.log_ratios) - smooth + expected
    ratios = (observed + _HALF) / (expected + _HALF)
    precisions = np.maximum((expected + _HALF) * np.sqrt(ratios) - _HALF, 0.0)
    scores = precisions * (smooth / expected + np.log(ratios))
    return np.stack([precisions, scores], axis=1).reshape(len(scores), 1, 2, -1)
