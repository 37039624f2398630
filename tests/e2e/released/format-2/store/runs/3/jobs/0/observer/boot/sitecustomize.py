"""Python imports this at its start, because its folder is on PYTHONPATH. Any Python may."""

import importlib
import importlib.util
import os
import sys


def _start(package: str, folder: str) -> None:
    if sys.version_info < (3, 10):  # noqa: UP036
        open(os.path.join(folder, "stage-old-python"), "a").close()
        return
    spec = importlib.util.spec_from_file_location(
        "trainmark_observer", os.path.join(package, "__init__.py")
    )
    assert spec is not None
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    importlib.import_module("trainmark_observer.start").start(folder)


def _main() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    try:
        if "TRAINMARK_OBSERVER" in os.environ:
            _start(os.path.dirname(here), os.environ["TRAINMARK_OBSERVER"])
    finally:
        # This module hides the environment's own, which must still run.
        ours = sys.modules.pop(__name__)
        if importlib.util.find_spec(__name__) is None:
            sys.modules[__name__] = ours
        else:
            importlib.import_module(__name__)


_main()
