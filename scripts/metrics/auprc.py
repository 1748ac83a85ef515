"""The area under the precision-recall curve, as average precision."""

import numpy as np
import pandas as pd

from benchmark.scoring.curves import cut_offs

LABEL = "AUPRC"


def score(genes: pd.DataFrame, alpha: float) -> float:
    fdr, power = cut_offs(genes)
    return np.diff(power, prepend=0) @ (1 - fdr) if genes["is_de"].any() else np.nan
