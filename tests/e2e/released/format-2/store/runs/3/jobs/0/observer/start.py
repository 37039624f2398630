"""Waits for the script to import PyTorch. Until then a process pays almost nothing."""

import os
import sys
from types import ModuleType

from .emulated.request import read_request
from .imports import ImportWatch


def start(folder: str) -> None:
    open(os.path.join(folder, "stage-python"), "a").close()
    if request := read_request(folder):
        from .emulated.ranks import keep_first_rank

        keep_first_rank(request.devices)
    imports = ImportWatch()
    sys.meta_path.insert(0, imports)

    def attach(_: ModuleType) -> None:
        from .journal import Journal

        journal = Journal(folder)
        try:
            journal.reach("torch")
            if request:
                from .emulated.setup import emulate

                emulate(journal, imports, request)
            else:
                from .hooks import Hooks, install
                from .watcher import Watcher

                install(Hooks(Watcher(journal), imports))
        except Exception as error:
            journal.fail(error)

    imports.after("torch", attach)
