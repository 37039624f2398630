"""Inference in other runtimes than PyTorch: the export, its check, and the step."""
