"""Runs code just after a module is imported, without importing it."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

Action = Callable[[ModuleType], None]


class ImportWatch:
    """A finder for `sys.meta_path`. It leaves the finding to the others."""

    def __init__(self) -> None:
        self._waiting: dict[str, list[Action]] = {}

    def after(self, name: str, action: Action) -> None:
        if name in sys.modules:
            action(sys.modules[name])
        else:
            self._waiting.setdefault(name, []).append(action)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._waiting:
            return None
        others = (each for each in sys.meta_path if each is not self and hasattr(each, "find_spec"))
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def exec_module(module: ModuleType) -> None:
            execute(module)
            for action in self._waiting.pop(module.__name__, []):
                action(module)

        spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec
