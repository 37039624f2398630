"""Greedy decoding with a transformers model's own cache. No token ends it."""

import inspect
from collections.abc import Iterator
from typing import Any

import torch
from transformers.modeling_outputs import BaseModelOutput

# Its name depends on the version, and on the kind of model.
_CACHES = ("cache", "past_key_values", "cache_params", "state")


def greedy_tokens(model: torch.nn.Module, inputs: dict[str, Any]) -> Iterator[torch.Tensor]:
    """The first token comes from reading the inputs, and each later one from the one before."""
    plain = model.get_base_model() if hasattr(model, "get_base_model") else model
    accepted = inspect.signature(plain.forward).parameters
    arguments: dict[str, Any] = {"use_cache": True}
    if "logits_to_keep" in accepted:
        arguments["logits_to_keep"] = 1  # As `generate` does: a prompt's logits can take gigabytes.
    fed = "decoder_input_ids" if "decoder_input_ids" in inputs else "input_ids"
    settings = dict(arguments)
    arguments |= inputs
    seen = inputs[fed].shape[1]
    while True:
        output = model(**arguments)
        token = output.logits[:, -1].argmax(-1, keepdim=True)
        if cache := next((name for name in _CACHES if name in list(output)), None):
            arguments = settings | {fed: token, cache: output[cache]}
            if "cache_position" in accepted:
                arguments["cache_position"] = torch.arange(seen, seen + 1, device=token.device)
        else:  # The model has no cache, so it reads everything again.
            arguments[fed] = torch.cat([arguments[fed], token], dim=1)
        if fed == "decoder_input_ids":
            arguments.pop("input_ids", None)
            arguments["encoder_outputs"] = BaseModelOutput(output.encoder_last_hidden_state)
        seen += 1
        del output
        yield token
