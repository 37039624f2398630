"""Waits for the script to import PyTorch. Until then a process pays almost nothing."""

import os
import sys
from types import ModuleType

from .imports import ImportWatch


def start(folder: str) -> None:
    open(os.path.join(folder, "stage-python"), "a").close()
    imports = ImportWatch()
    sys.meta_path.insert(0, imports)

    def attach(_: ModuleType) -> None:
        from .journal import Journal

        journal = Journal(folder)
        try:
            journal.reach("torch")
            from .hooks import install

            install(journal, imports)
        except Exception as error:
            journal.fail(error)

    imports.after("torch", attach)
