"""A run's record as it is kept: without its genes, which the fingerprint fixes."""

from typing import Any

from benchmark.plan.tasks import Limits

Record = dict[str, Any]
_DIGITS = 5  # of a kept p-value
_LIMIT_PASSED = {"timeout": "seconds", "out_of_memory": "megabytes"}


def is_result(record: Record) -> bool:
    """Passing a limit is a result. An error or a crash is a fault to mend."""
    return record["status"] in ("ok", "all_na", *_LIMIT_PASSED)


def stands(record: Record, limits: Limits) -> bool:
    """A run that passed its limit says nothing of a higher one."""
    limit = _LIMIT_PASSED.get(record["status"])
    return limit is None or getattr(limits, limit) <= record["limits"][limit]


def packed(record: Record) -> Record:
    small = {name: value for name, value in record.items() if name != "genes"}
    if answer := record.get("answer"):
        place = {gene: index for index, gene in enumerate(answer["gene"])}
        small["answer"] = {
            name: [float(f"{values[place[gene]]:.{_DIGITS}g}") for gene in record["genes"]]
            for name, values in answer.items()
            if name != "gene"
        }
    return small


def unpacked(record: Record, genes: list[str]) -> Record:
    answer = {"answer": {"gene": genes} | record["answer"]} if "answer" in record else {}
    return record | {"genes": genes} | answer
