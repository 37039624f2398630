"""Measures how models train. Each function runs the command of its name; see docs/python.md."""

from .api import compare, fit, load, model, plan, profile, run, scan, sweep
from .program import TrainmarkError, UsageError
from .results import Comparison, Comparisons, Metric, Result, Trial

__all__ = [
    "Comparison",
    "Comparisons",
    "Metric",
    "Result",
    "TrainmarkError",
    "Trial",
    "UsageError",
    "compare",
    "fit",
    "load",
    "model",
    "plan",
    "profile",
    "run",
    "scan",
    "sweep",
]
