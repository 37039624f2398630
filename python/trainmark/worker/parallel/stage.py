"""Cuts a language model down to one stage of a pipeline.

The model's own `forward` still runs, so masks, positions and the loss are its own. Other stages'
layers become stand-ins: those before do nothing, and the first one after ends the pass.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist

from ..models.blocks import find_blocks
from ..protocol.errors import WorkerError


def layers_of_stage(layers: int, stages: int, stage: int) -> range:
    """Early stages take the layers that are left over, since the last also has the head."""
    share, extra = divmod(layers, stages)
    start = stage * share + min(stage, extra)
    return range(start, start + share + (stage < extra))


def stages_that_may_be_fullest(model: torch.nn.Module, stages: int) -> list[int]:
    """The last stage, which has the head, and each that has more weights than all before it.

    An earlier stage keeps more micro-batches, so a later one needs more weights to be fuller.
    """
    sizes = [sum(each.numel() for each in layer.parameters()) for layer in _stack_of(model, stages)]
    held = [sum(sizes[at] for at in layers_of_stage(len(sizes), stages, n)) for n in range(stages)]
    return [n for n in range(stages - 1) if held[n] > max(held[:n], default=0)] + [stages - 1]


class Stage(torch.nn.Module):
    """Takes the hidden states of the stage before, and gives its own, or at last the loss."""

    # Runs the next micro-batch, and takes the hidden states if there are any. The step sets it.
    run_next: Callable[..., torch.Tensor]

    def __init__(
        self, model: torch.nn.Module, index: int, group: dist.ProcessGroup, dtype: torch.dtype
    ) -> None:
        super().__init__()
        self.whole = model
        self.index = index
        self.group = group
        self.dtype = dtype  # Of the hidden states that are sent.
        self.is_first, self.is_last = index == 0, index == group.size() - 1
        stack = _stack_of(model, group.size())
        embeddings, head = model.get_input_embeddings(), model.get_output_embeddings()
        self.width: int = embeddings.weight.shape[1]
        self.has_tied_ends: bool = head.weight is embeddings.weight and head.weight.requires_grad
        self._own = layers_of_stage(len(stack), group.size(), index)
        self._received: list[torch.Tensor] = []
        self._skipped = 0
        for at, layer in enumerate(stack):
            if at not in self._own:
                stack[at] = _StandIn(layer, self._skip if at < self._own.start else _leave)
        self._stack = [stack]  # In a list, or it would be a child twice.
        for module, is_kept in ((embeddings, self.is_first), (head, self.is_last)):
            if not is_kept:
                _remove(model, module)

    def connect(self) -> None:
        """Feeds the first own layer. It must be sharded by now, as its hooks see what it is fed."""
        if not self.is_first:
            stack, at = self._stack[0], self._own.start
            stack[at] = _Entry(stack[at], self._skip)

    def tied_weight(self) -> torch.Tensor | None:
        """This stage's copy of the embeddings, where the other end of the pipeline has one too."""
        if not self.has_tied_ends or not (self.is_first or self.is_last):
            return None
        whole = self.whole
        return (
            whole.get_input_embeddings() if self.is_first else whole.get_output_embeddings()
        ).weight

    def compile(self, *arguments: Any, **options: Any) -> None:
        """A layer at a time, since a pass that ends early is no graph."""
        for layer in find_blocks(self):
            layer.compile(*arguments, **options)

    def forward(self, *received: torch.Tensor) -> torch.Tensor:
        self._received = [] if self.is_first else list(received)
        self._skipped = 0
        try:
            return self.run_next(*self._received)
        except _Leaving as leaving:
            hidden = leaving.args[0]
        finally:
            self._received = []
        if hidden.dim() != 3 or hidden.shape[-1] != self.width:
            raise _cannot_cut("its layers pass on more than a vector for each token")
        return hidden.to(self.dtype).contiguous()

    def _skip(self, _: torch.Tensor) -> torch.Tensor:
        self._skipped += 1
        if self._skipped > self._own.start + 1:  # The stand-ins before, and the entry.
            raise _cannot_cut("it runs some layers more than once")
        return self._received[0]


class _Leaving(Exception):
    """Carries the hidden states out of the model's `forward`."""


def _leave(hidden: torch.Tensor) -> torch.Tensor:
    raise _Leaving(hidden)


class _StandIn(torch.nn.Module):
    def __init__(self, layer: torch.nn.Module, act: Callable[[torch.Tensor], torch.Tensor]) -> None:
        super().__init__()
        self._act = act
        # A model may ask each layer for its kind, to choose a mask.
        settings = vars(type(layer)) | vars(layer)
        self.__dict__.update({k: v for k, v in settings.items() if isinstance(v, str | int)})

    def forward(self, hidden_states: torch.Tensor, *_: Any, **__: Any) -> Any:
        return self._act(hidden_states)


class _Entry(_StandIn):
    """Gives a layer what was received. A hook would run again in checkpointing, too late."""

    def __init__(self, layer: torch.nn.Module, act: Callable[[torch.Tensor], torch.Tensor]) -> None:
        super().__init__(layer, act)
        self.layer = layer

    def forward(self, hidden_states: torch.Tensor, *rest: Any, **options: Any) -> Any:
        result = self.layer(self._act(hidden_states), *rest, **options)
        takes_more = any(
            getattr(each, "requires_grad", False) for each in (*rest, *options.values())
        )
        gives_more = isinstance(result, tuple) and any(each is not None for each in result[1:])
        if takes_more or gives_more:
            raise _cannot_cut("its layers pass on more than their hidden states")
        return result


def _stack_of(model: torch.nn.Module, stages: int) -> torch.nn.ModuleList:
    blocks = find_blocks(model)
    lists = (each for each in model.modules() if isinstance(each, torch.nn.ModuleList))
    stack = next((each for each in lists if blocks and list(each) == blocks), None)
    head = getattr(model, "get_output_embeddings", lambda: None)()
    if stack is None or head is None:
        raise _cannot_cut("it is not one stack of layers with a head")
    if len(stack) < stages:
        raise _cannot_cut(f"it has only {len(stack)} layers")
    # Norms and tables of positions stay on every stage. Only the one that uses them trains them.
    placed = {*stack.modules(), *head.modules(), *model.get_input_embeddings().modules()}
    for name, module in model.named_modules():
        if module in placed or isinstance(module, torch.nn.Embedding):
            continue
        if any(weight.dim() > 1 for weight in module.parameters(recurse=False)):
            raise _cannot_cut(f"{name} lies outside its layers")
    return stack


def _remove(model: torch.nn.Module, module: torch.nn.Module) -> None:
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if child is module:
                setattr(parent, name, torch.nn.Identity())


def _cannot_cut(reason: str) -> WorkerError:
    message = f"the model cannot be cut into stages: {reason}"
    return WorkerError("unsupported", message, "use --parallel fsdp")
