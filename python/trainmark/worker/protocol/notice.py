"""A warning, with a code by which the agent knows it without reading its text."""

from dataclasses import dataclass
from typing import Literal

Code = Literal[
    "beyond-context",
    "custom-model",
    "deepspeed-differs",
    "kernel-differs",
    "layout-differs",
    "lora-targets-guessed",
    "missing-weights",
    "model-differs",
    "predicted-without-compile",
    "quantisation-differs",
    "ranks-share-cores",
    "recipe-differs",
]


@dataclass(frozen=True)
class Notice:
    code: Code
    text: str
