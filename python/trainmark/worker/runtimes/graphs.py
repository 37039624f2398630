"""A model as one graph over a flat list of tensors, which is what other runtimes take."""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_flatten, tree_unflatten

from ..models.blueprint import Blueprint
from ..models.forms import tensor_leaves
from ..protocol.errors import WorkerError
from ..protocol.request import Trial
from .engines import Call

# torch.export fixes a size of 0 or 1, and may tie sizes that are equal.
_BATCH, _NEW, _PAST = 2, 5, 3


class ForwardGraph(torch.nn.Module):
    """One forward pass, from the tensors of a batch to those of the output.

    Its sizes are fixed, since both runtimes are slower with an open one.
    """

    def __init__(self, blueprint: Blueprint, trial: Trial, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model
        self._blueprint = blueprint
        self._example = blueprint.make_batch(trial, torch.float32, torch.device("cpu"))

    def forward(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        given = iter(tensors)
        leaves, form = tree_flatten(self._example)
        leaves = [next(given) if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]
        return tensor_leaves(self._blueprint.predict(self.model, tree_unflatten(leaves, form)))

    def export(self) -> torch.export.ExportedProgram:
        example = [each.clone() for each in tensor_leaves(self._example)]
        return torch.export.export(self, (example,), strict=False)

    def inputs_of(self, batch: Any) -> list[Any]:
        return [each.contiguous().numpy() for each in tensor_leaves(batch)]

    def outputs_of_both(self, call: Call, batch: Any) -> tuple[Sequence[Any], list[torch.Tensor]]:
        return call(self.inputs_of(batch)), tensor_leaves(
            self._blueprint.predict(self.model, batch)
        )


class DecoderGraph(torch.nn.Module):
    """From tokens and a cache to the last token's logits and the longer cache.

    The same graph reads the prompt, with an empty cache, and each new token.
    """

    def __init__(self, blueprint: Blueprint, trial: Trial, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model
        self._new_tokens = trial.new_tokens
        self._keeps_logits = "logits_to_keep" in inspect.signature(model.forward).parameters
        output = model(input_ids=torch.zeros(_BATCH, _PAST, dtype=torch.long), use_cache=True)
        layers = getattr(getattr(output, "past_key_values", None), "layers", [None])
        self._cache: list[Any] = [
            getattr(each, name, None) for each in layers for name in ("keys", "values")
        ]
        if not all(isinstance(each, torch.Tensor) and each.dim() == 4 for each in self._cache):
            text = f"{blueprint.describe().id} has no plain key-value cache to export"
            raise WorkerError("unsupported", text, "use --new-tokens 0 for a forward pass")

    def forward(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        from transformers import DynamicCache

        cache = DynamicCache()
        for number, (keys, values) in enumerate(zip(tensors[1::2], tensors[2::2], strict=True)):
            cache.update(keys, values, number)  # It makes the layer, but with a needless copy.
            cache.layers[number].keys, cache.layers[number].values = keys, values
        logits = self._last_logits(tensors[0], 1, past_key_values=cache, use_cache=True)
        return [logits[:, 0], *(part for each in cache.layers for part in (each.keys, each.values))]

    def export(self) -> torch.export.ExportedProgram:
        example = [torch.zeros(_BATCH, _NEW, dtype=torch.long)]
        example += [each.contiguous() for each in self._cache]
        any_size = torch.export.Dim.DYNAMIC
        shapes = [{0: any_size, 1: any_size}] + [{0: any_size, 2: any_size}] * len(self._cache)
        return torch.export.export(self, (example,), dynamic_shapes=(shapes,), strict=False)

    def inputs_of(self, batch: Any) -> list[Any]:
        tokens = batch["input_ids"]
        empty = (torch.zeros(len(tokens), each.shape[1], 0, each.shape[3]) for each in self._cache)
        return [each.numpy() for each in (tokens, *empty)]

    def outputs_of_both(self, call: Call, batch: Any) -> tuple[Sequence[Any], list[torch.Tensor]]:
        """The logits of every new token. PyTorch reads the same tokens at once, with no cache."""
        steps = zip(range(self._new_tokens), decode(call, self.inputs_of(batch)), strict=False)
        logits = torch.stack([torch.tensor(each) for _, each in steps], dim=1)
        tokens = torch.cat([batch["input_ids"], logits[:, :-1].argmax(-1)], dim=1)
        return [logits.numpy()], [self._last_logits(tokens, self._new_tokens, use_cache=False)]

    def _last_logits(self, tokens: torch.Tensor, count: int, **options: Any) -> torch.Tensor:
        if self._keeps_logits:
            return self.model(input_ids=tokens, logits_to_keep=count, **options).logits
        return self.model(input_ids=tokens, **options).logits[:, -count:]


def decode(call: Call, inputs: list[Any]) -> Iterator[Any]:
    """Greedy decoding over a `DecoderGraph`, without end. Gives the logits of each token."""
    while True:
        logits, *cache = call(inputs)
        inputs = [logits.argmax(-1)[:, None], *cache]
        yield logits
