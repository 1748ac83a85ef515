"""A design formula and a contrast, as DESeq2 takes them, turned into variables of the cells."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ptde._compiled.jit import Floats
from ptde.errors import InputError, argument, some_of, unknown_name
from ptde.inputs.dataset import Dataset, cell_values
from ptde.inputs.types import Contrasted
from ptde.inputs.variables import Variable, as_variable, find_condition


class Formula(NamedTuple):
    """The model matrix, split into what is tested and what that is adjusted for."""

    factors: list[Variable]  # the columns of obs that the tested terms are made of
    tested: list[Variable]  # each is named after its coefficient
    adjusted: list[Variable]


def columns_of(design: str) -> list[str]:
    """The names that a formula reads."""
    with _formula_errors(design):
        return sorted(map(str, _parsed(design).required_variables))


def _parsed(design: str) -> Any:
    from formulaic import Formula as Parsed  # slow to import

    if not isinstance(design, str) or not design.strip().startswith("~"):
        raise InputError(argument("design"), " must be a formula, such as '~ sex + genotype'.")
    return Parsed(design)


@contextmanager
def _formula_errors(design: str) -> Iterator[None]:
    from formulaic.errors import FormulaicError

    try:
        yield
    except InputError:
        raise
    except (FormulaicError, SyntaxError, ValueError) as error:
        raise InputError(f"Cannot use the formula {design!r}: {error}") from None


def find_formula(
    dataset: Dataset,
    design: str,
    contrast: Contrasted | None,
    cells: np.ndarray,
    samples: Variable | None,
) -> Formula:
    variables = {
        name: _variable(dataset, name, design, cells, samples) for name in columns_of(design)
    }
    frame = pd.DataFrame({name: _column(each, cells) for name, each in variables.items()})
    with _formula_errors(design):
        model = _parsed(design).get_model_matrix(frame, context={}, na_action="raise")
    matrix, spec = model.to_numpy(np.float64, copy=True), model.model_spec
    if not np.isfinite(matrix).all():
        raise InputError(f"The formula {design!r} gives values that are not finite.")

    names, tested = list(spec.column_names), _contrast_rows(model, frame, contrast)
    is_involved = np.any(list(tested.values()), axis=0)
    pivots = {name: int(np.abs(row).argmax()) for name, row in tested.items()}
    for name, row in tested.items():  # so that the contrast becomes one column's coefficient
        column = matrix[:, pivots[name]] / row[pivots[name]]
        matrix -= np.outer(column, row)
        matrix[:, pivots[name]] = column
    others = np.delete(matrix, list(pivots.values()), axis=1)
    constant = others @ np.linalg.lstsq(others, np.ones(len(others)))[0]
    if not np.allclose(constant, 1):
        raise InputError(
            f"The contrast {some_of(list(tested))} is a level of expression and no difference. "
            "Keep the intercept in the formula, and leave it out of the contrast."
        )

    def of_cells(name: str, column: Floats) -> Variable:
        values = np.zeros(len(dataset.cells))
        values[cells] = column
        return Variable(name, values)

    terms = {term: set(map(str, spec.term_variables[term])) for term in spec.term_indices}
    factors = set().union(
        *(terms[t] for t, at in spec.term_indices.items() if is_involved[at].any())
    )
    # What a factor interacts with is compared too, so its effects vary among samples as well.
    factors = factors.union(*(own for own in terms.values() if own & factors & set(variables)))
    return Formula(
        [variable for name, variable in variables.items() if name in factors],
        [of_cells(name, matrix[:, pivot]) for name, pivot in pivots.items()],
        [
            of_cells(name, column)
            for place, (name, column) in enumerate(zip(names, matrix.T, strict=True))
            if place not in pivots.values() and np.ptp(column) > 0
        ],
    )


def _variable(
    dataset: Dataset, name: str, design: str, cells: np.ndarray, samples: Variable | None
) -> Variable:
    """By the rule for a condition, unless the formula says that it holds labels."""
    values = cell_values(dataset, name, "design")
    if re.search(rf"\bC\(\s*`?{re.escape(name)}`?\s*[,)]", design):
        return as_variable(dataset, values, name, cells, as_labels=True).with_levels_of(cells)
    variable = find_condition(dataset, values, None, cells, samples)
    assert variable is not None
    return variable


def _column(variable: Variable, cells: np.ndarray) -> Any:
    values = variable.values[cells]
    return values if variable.levels is None else pd.Categorical.from_codes(values, variable.levels)


def _contrast_rows(model: Any, frame: pd.DataFrame, contrast: Any) -> dict[str, Floats]:
    """The weights of the coefficients in each tested contrast, by the contrast's name."""
    spec, names = model.model_spec, list(model.columns)
    if contrast is None or isinstance(contrast, str):
        known = {name: [place] for place, name in enumerate(names)}
        known |= {str(term): places for term, places in spec.term_indices.items()}
        wanted = str(list(spec.term_indices)[-1]) if contrast is None else contrast
        if wanted not in known:
            raise unknown_name("term or coefficient named", wanted, known)
        if not known[wanted]:
            raise InputError(f"{wanted!r} has only one value, so there is nothing to compare.")
        return {names[place]: np.eye(len(names))[place] for place in known[wanted]}
    items = list(np.ravel(np.asarray(contrast, dtype=object)))
    if len(items) == 3 and isinstance(items[0], str):
        return {"{}: {} versus {}".format(*items): _between_groups(spec, frame, *items)}
    weights = pd.to_numeric(pd.Series(items), errors="coerce").to_numpy(np.float64)
    if len(weights) != len(names) or not np.isfinite(weights).all() or not weights.any():
        raise InputError(
            argument("contrast"),
            " must be a term, a coefficient, a column with two of its groups, or a weight for each "
            f"of the coefficients {some_of(names, 12)}.",
        )
    return {"contrast": weights}


def _between_groups(spec: Any, frame: pd.DataFrame, name: str, *groups: object) -> Floats:
    """The first group over the second, at the other columns' first group or at zero."""
    labelled = frame.select_dtypes("category")
    if name not in labelled:
        raise unknown_name("column of groups in the formula named", name, labelled)
    for group in groups:
        if str(group) not in (known := frame[name].cat.categories):
            raise unknown_name(f"group in {name!r} named", group, known)
    if str(groups[0]) == str(groups[1]):
        raise InputError(argument("contrast"), f" compares {groups[0]!r} with itself.")
    baseline = {key: frame[key].cat.categories[0] if key in labelled else 0.0 for key in frame}
    rows = pd.DataFrame([baseline | {name: str(group)} for group in groups]).astype(frame.dtypes)
    with np.errstate(all="ignore"):  # a term such as log(dose) has no value at zero, and cancels
        first, second = spec.get_model_matrix(rows, context={}).to_numpy(np.float64)
        return np.nan_to_num(first - second)
