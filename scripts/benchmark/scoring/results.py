"""One method's answer on one case, joined to the truth, and ways to group such results."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from benchmark.plan.runs import Case
from benchmark.scoring.scores import Scorer, qvalues

KEY = ["method", "scenario", "n_cells"]
POWER = "power_at_fdr"
Rows = Iterator[dict[str, Any]]


@dataclass(frozen=True)
class Result:
    method: str
    role: str  # ours (it uses ptde), peer, control, or setting (one that is only tried in tuning)
    case: Case
    n_cells: int
    row: dict[str, Any]  # status and cost
    versions: dict[str, str | None]
    genes: pd.DataFrame | None  # by gene: pvalue, is_de, zero_share and so on; None if unscored
    scorer: Scorer
    family: str = ""  # what the arms of one method have in common
    _scores: dict[int, dict[str, Any]] = field(default_factory=dict)

    @property
    def key(self) -> dict[str, Any]:
        return {"method": self.method, "scenario": self.case.scenario, "n_cells": self.n_cells}

    def scores(self, other: "Result | None" = None) -> dict[str, Any]:
        """On its own genes, or on those that it shares with `other`. Empty if either has none."""
        theirs = (other or self).genes
        if self.genes is None or theirs is None:
            return {}
        shared = min(self.genes, theirs, key=len).index  # gene samples are nested
        if len(shared) not in self._scores:
            self._scores[len(shared)] = self.scorer(self.genes.loc[shared])
        return self._scores[len(shared)]


def groups(items: Iterable[Any], key: Callable[[Any], Hashable]) -> list[list[Any]]:
    found = defaultdict(list)
    for item in items:
        found[key(item)].append(item)
    return list(found.values())


def replicates(results: Iterable[Result]) -> list[list[Result]]:
    return groups(results, lambda result: tuple(result.key.values()))


def kept_from(results: Iterable[Result]) -> str:
    """The machines of those that were kept from an earlier run. Empty if all ran here."""
    return "; ".join(sorted({result.row.get("kept_from", "") for result in results} - {""}))


def answers(results: Iterable[Result]) -> Iterator[tuple[Result, pd.DataFrame]]:
    return ((result, result.genes) for result in results if result.genes is not None)


def found_on_shared_genes(results: list[Result], alpha: float) -> pd.DataFrame:
    """Genes x methods: whether each of one case's runs finds the genes that all of them tested."""
    tables = {result.method: genes for result, genes in answers(results)}
    tables = {method: genes for method, genes in tables.items() if qvalues(genes).notna().any()}
    if not tables:
        return pd.DataFrame()
    shared = min(tables.values(), key=len).index
    return pd.DataFrame(
        {method: qvalues(genes.loc[shared]) < alpha for method, genes in tables.items()}
    )
