"""What the fitted simulator can set. Free of heavy imports, so that a config is checked at once."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchmark.draw import require


@dataclass(frozen=True)
class Settings:
    """The defaults are the paper's scenario."""

    de_fraction: float = 0.2  # the genes with the widest trends keep them; the rest are flattened
    effect: float = 1.0  # multiplies the DE genes' log fold changes
    fold_change: Sequence[float] | None = None  # lowest and highest, in place of the fitted ones
    depth_drift: float = 1.0  # depth at the end of the trajectory over depth at its start
    batches: int = 1
    batch_effect: float = 0.3  # standard deviation of a gene's log mean among batches
    batch_confounding: float = 0.0  # latent correlation of batch with time
    time_points: int | None = None  # None is continuous time
    trajectory: bool = True  # False leaves nothing that follows time
    correlated: bool = True  # False drops the copula

    def __post_init__(self) -> None:
        folds = self.fold_change
        rules = {
            "de_fraction must be from 0 to 1": 0 <= self.de_fraction <= 1,
            "effect must be positive": self.effect > 0,
            "fold_change must be [lowest, highest], both above 1": folds is None
            or (len(folds) == 2 and 1 < folds[0] <= folds[1]),
            "depth_drift must be positive (1 is no drift)": self.depth_drift > 0,
            "batches must be at least 1": self.batches >= 1,
            "batch_effect must not be negative": self.batch_effect >= 0,
            "batch_confounding must be from 0 to below 1": 0 <= self.batch_confounding < 1,
            "batch_confounding needs batches": self.batches > 1 or self.batch_confounding == 0,
            "time_points must be at least 2": self.time_points is None or self.time_points >= 2,
            "depth_drift and batch_confounding need a trajectory": self.trajectory
            or (self.depth_drift == 1 and self.batch_confounding == 0),
        }
        require(rules)
