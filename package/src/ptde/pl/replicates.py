"""A panel for each of a few genes, with a curve for every sample."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ptde._compiled.jit import Floats
from ptde.errors import InputError
from ptde.inputs.dataset import as_dataset
from ptde.inputs.types import Data, Genes, PerCell, PerCellColumns
from ptde.pl.colouring import add_key
from ptde.pl.drawing import PLAIN, draw_trend, label_time, panels
from ptde.pl.panels import MAX_PANELS, find_tracks, panel_title, recall_groups
from ptde.result import AnyResult, Result
from ptde.tools.recording import recall_arguments
from ptde.tools.sample_curves import sample_curves
from ptde.tools.view import choose_genes, find_views

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_OF_THE_TEST = ("samples", "layer", "use_raw", "values", "depth", "weights", "min_weight")


def samples(
    data: Data,
    pseudotime: PerCellColumns,
    genes: Genes | None = None,
    *,
    samples: PerCell | None = None,
    result: AnyResult | None = None,
    n_genes: int = 8,
    lineage: str | list[str] | None = None,
    groups: PerCell | None = None,
    ax: Axes | NDArray[np.object_] | list[Axes] | None = None,
    n_columns: int = 4,
    **options: Any,
) -> Any:
    """Draw each sample's own curve, and each group's mean with its standard error among samples.

    Parameters
    ----------
    data, pseudotime, genes, result, n_genes, lineage, groups, ax, n_columns
        As for `ptde.pl.genes`.
    samples
        An obs key or a vector. By default, the samples of the test in `result`.
    **options
        `layer`, `use_raw`, `values`, `depth`, `weights`, `min_weight`, `n_jobs` and `progress`.

    Returns
    -------
    The axes if `genes` is one name, otherwise a flat array of axes.

    Examples
    --------
    >>> import numpy as np, ptde
    >>> time, donor = np.linspace(0, 1, 400), np.arange(400) % 4
    >>> counts = np.random.default_rng(0).poisson(1 + donor * time)[:, None]
    >>> len(ptde.pl.samples(counts, time, 0, samples=donor, depth=None).lines)
    5
    """
    if unknown := options.keys() - {*_OF_THE_TEST, "n_jobs", "progress"}:
        raise TypeError(f"samples() got an unexpected keyword argument {min(unknown)!r}")
    test = None if result is None else Result.read(result, data)
    options |= {} if samples is None else {"samples": samples}
    options = recall_arguments(data, test.parameters if test else None, options, _OF_THE_TEST)
    if "samples" not in options:
        raise InputError("Give `samples`, or the `result` of a test that had them.")
    dataset = as_dataset(data, options.get("layer"), options.get("use_raw", False))
    views = find_views(dataset, pseudotime, lineage, options)
    tables = [] if test is None else [view.own_rows(test) for view in views]
    chosen = choose_genes(dataset, genes, tables, n_genes)
    if len(chosen) > MAX_PANELS:
        raise InputError(f"Cannot draw over {MAX_PANELS} panels. Name fewer `genes`.")
    tracks, heading = find_tracks(views, recall_groups(data, test, groups))
    times = [track.times for track in tracks.values()]
    curves = sample_curves(dataset, times, options["samples"], chosen, options)

    axes = panels(ax, len(chosen), n_columns, margin=1.5 * (len(tracks) > 1))
    for place, panel in enumerate(axes):
        for track, (points, expression) in zip(tracks.values(), curves, strict=True):
            _draw(panel, points, expression[..., place], track.colour)
        panel.set_title(panel_title(dataset, chosen[place], tables), fontsize="medium", **PLAIN)
        panel.set_ylabel("Counts at the mean depth")
        panel.spines[["top", "right"]].set_visible(False)
        label_time(panel, views)
    if len(tracks) > 1:
        key, is_ours = {name: track.colour for name, track in tracks.items()}, ax is None
        add_key(
            axes[-1], key, heading, "-", is_ours, loc="outside right upper" if is_ours else "best"
        )
    return axes[0] if np.isscalar(genes) else axes


def _draw(ax: Axes, times: Floats, curves: Floats, colour: Any) -> None:
    for curve in curves:
        is_known = ~np.isnan(curve)
        marker = "o" if is_known.sum() == 1 else ""  # as each sample of a time course is
        ax.plot(times[is_known], curve[is_known], marker=marker, ms=4, c=colour, lw=0.7, alpha=0.6)
    known = np.ma.masked_invalid(curves)
    mean = known.mean(axis=0).filled(np.nan)
    error = (known.std(axis=0, ddof=1) / np.ma.sqrt(known.count(axis=0))).filled(np.nan)
    draw_trend(ax, times, mean, mean - error, mean + error, colour)
