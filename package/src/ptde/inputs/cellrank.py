"""The names of CellRank's fates, which its arrays lose when an AnnData is saved."""

from typing import Any

import numpy as np
import pandas as pd

# For each key of obsm, the column of obs whose categories name its columns.
_STATES = {
    f"{array}_{direction}{ending}": f"{states}_{direction}"
    for direction in ("fwd", "bwd")
    for array, ending, states in (
        ("lineages", "", "term_states"),
        ("term_states", "_memberships", "term_states"),
        ("macrostates", "_memberships", "macrostates"),
    )
}


def name_fates(array: Any, key: str, obs: pd.DataFrame) -> Any:
    """The entry `key` of obsm, as a table with its fates' names if obs has one for each column."""
    if _STATES.get(key) not in obs.columns or hasattr(array, "columns") or hasattr(array, "names"):
        return array
    states = obs[_STATES[key]]
    if states.dtype != "category" or np.shape(array)[1:] != (len(states.cat.categories),):
        return array
    values, names = np.asarray(array), states.cat.categories
    # With `keys`, CellRank shuffles the columns. A terminal state's cells have 1 in their own.
    is_own = pd.DataFrame(values).groupby(states.array, observed=False).min().to_numpy() == 1
    if (is_own.sum(axis=0) == 1).all() and (is_own.sum(axis=1) == 1).all():
        names = names[is_own.argmax(axis=0)]
    return pd.DataFrame(values, obs.index, names)
