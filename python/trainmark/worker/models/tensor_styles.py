"""The words of transformers' tensor-parallel plans that we can follow. Imports nothing heavy."""

from collections.abc import Mapping
from typing import Literal

Split = Literal["columns", "columns-gathered", "rows", "rows-of-whole", "heads"]

STYLES: Mapping[str, Split | None] = {
    "colwise": "columns",
    "colwise_gather_output": "columns-gathered",
    "colwise_rep": "columns-gathered",
    "rowwise": "rows",
    "rowwise_split_input": "rows-of-whole",
    "rowwise_rep": "rows-of-whole",
    "replicated_with_grad_allreduce": "heads",  # A norm that sees only this rank's heads.
    "replicate": None,
    "embedding_rowwise": None,  # Embeddings stay whole.
    "embedding_colwise": None,
}


def can_follow(plan: Mapping[str, str] | None) -> bool:
    return plan is not None and bool(plan) and set(plan.values()) <= set(STYLES)
