"""The program's live line, as one output of a notebook's cell that changes in place."""

import sys
from typing import Any


def is_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel")


class LiveLine:
    def __init__(self) -> None:
        self._output: Any = None

    def show(self, text: str) -> None:
        """An empty text takes it away."""
        if self._output is not None:
            self._output.update({"text/plain": text}, raw=True)
        elif text:
            from IPython.display import display

            self._output = display({"text/plain": text}, raw=True, display_id=True)
