"""Runs a model without weights on the shapes of its inputs, to learn whether it takes them."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch
import transformers
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from .config import first_count, text_config
from .forms import Batch, tensor_leaves

aten = torch.ops.aten

_INDEXING = (aten.index.Tensor, aten.index_put.default, aten.index_put_.default)
_FEATURES = ("get_image_features", "get_audio_features", "get_video_features")


class _ShapesOnly(TorchDispatchMode):
    """What depends on a weight or on noise lies on `meta`. Sizes, masks and tokens stay real."""

    def __init__(self) -> None:
        super().__init__()
        self.has_used_noise = False  # Whether the image or clip has met a weight.

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        tensors = tensor_leaves((args, kwargs))
        is_noise = [hasattr(each, "is_noise") for each in tensors if each.is_meta]
        if op is aten.eq.Scalar and any(is_noise):  # As where a model looks for padding.
            return torch.zeros(args[0].shape, dtype=torch.bool, device="cpu")
        result = self._run(op, args, dict(kwargs or {}), tensors)
        self.has_used_noise |= any(is_noise) and (not all(is_noise) or op._schema.is_mutable)
        if op is aten.randn.default or (is_noise and all(is_noise)):
            for each in tensor_leaves(result):
                each.is_noise = True
        return result

    def _run(self, op: Any, args: Any, kwargs: dict[str, Any], tensors: list[torch.Tensor]) -> Any:
        if "device" in kwargs:
            is_copy = op is aten._to_copy.default and args[0].is_meta
            kwargs["device"] = torch.device(
                "meta" if is_copy or op is aten.randn.default else "cpu"
            )
        if not any(each.is_meta for each in tensors):
            return op(*args, **kwargs)
        if op is aten._local_scalar_dense.default:
            return False if args[0].dtype == torch.bool else 0
        if op is aten.all.default:  # A check of values, which is taken to pass.
            return torch.tensor(True, device="cpu")
        if op in _INDEXING:
            indices = tree_map_only(torch.Tensor, _keeping_all, args[1])
            return op(args[0].to("meta"), indices) if op is _INDEXING[0] else args[0]
        moved, kwargs = tree_map_only(torch.Tensor, lambda each: each.to("meta"), (args, kwargs))
        result = op(*moved, **kwargs)
        return args[0] if op._schema.is_mutable and result is moved[0] else result


def _keeping_all(index: torch.Tensor) -> torch.Tensor:
    is_unknown_mask = index.is_meta and index.dtype == torch.bool
    return torch.ones(index.shape, dtype=torch.bool, device="cpu") if is_unknown_mask else index


class _ListsOnHost(TorchFunctionMode):
    """A tensor that is made from a list passes no dispatcher on its way to `meta`."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in (torch.tensor, torch.as_tensor) and not isinstance(args[0], torch.Tensor):
            kwargs = kwargs | {"device": "cpu"}
        return func(*args, **kwargs)


class _ReachedText(Exception):
    """The language model has been called, so the images and clips were taken."""


class Rehearsal:
    def __init__(self, model: torch.nn.Module) -> None:
        self._model = model.eval()
        text = text_config(model.config)
        self._width = first_count(text, "hidden_size")
        self._towers: list[int] = []
        self._projections: list[int] = []
        self._mode = _ShapesOnly()
        for module in model.modules():
            is_model = isinstance(module, transformers.PreTrainedModel)
            is_text = is_model and text is not model.config and module.config is text
            if is_text or isinstance(module, torch.nn.RNNBase):  # A transducer's is the latter.
                module.register_forward_pre_hook(self._stop)
            elif not isinstance(module, torch.nn.Embedding):
                module.register_forward_hook(self._note_projection)
            for name in _FEATURES:
                if hasattr(module, name):
                    setattr(module, name, self._noting_features(getattr(module, name)))

    def run(self, make_batch: Callable[[], Batch]) -> None:
        """Raises what the model raises, and if it makes no use of the noise in the batch."""
        self._towers, self._projections, self._mode = [], [], _ShapesOnly()
        with _ListsOnHost(), self._mode, torch.no_grad(), contextlib.suppress(_ReachedText):
            self._model(**make_batch())
        if not self._mode.has_used_noise:
            raise ValueError("it ignores the input")

    def token_counts(self) -> list[int]:
        """How many tokens the last run's image or clip may have become, the likeliest first."""
        return list(dict.fromkeys(filter(None, self._towers[-1:] + self._projections[-1:])))

    def _stop(self, *_: object) -> None:
        if self._mode.has_used_noise:
            raise _ReachedText

    def _note_projection(self, module: torch.nn.Module, _inputs: Any, output: Any) -> None:
        if self._mode.has_used_noise and (count := self._tokens_in(output)):
            self._projections.append(count)

    def _noting_features(self, method: Any) -> Any:
        def noting(*args: Any, **kwargs: Any) -> Any:
            output = method(*args, **kwargs)
            pooled = getattr(output, "pooler_output", None)
            features = output if pooled is None else pooled
            if isinstance(features, tuple) and isinstance(features[0], tuple | list):
                features = features[0]  # transformers 4: the tokens, then more for later layers.
            self._towers.append(self._tokens_in(features))
            return output

        return noting

    def _tokens_in(self, value: Any) -> int:
        if isinstance(value, list | tuple):
            return sum(self._tokens_in(each) for each in value)
        is_text_wide = isinstance(value, torch.Tensor) and value.shape[-1:] == (self._width,)
        return value.numel() // value.shape[-1] if is_text_wide else 0
