"""Watches the optimizer steps of a user's script from inside its process.

It needs only the standard library and the script's own PyTorch. It reports raw facts, and the
program decides when there are enough. docs/observer.md describes what passes between them.
"""
