"""Skips the usual ways to save and to upload.

The guard would discard what they write. But they would take long, fill the host's memory, and then
fail to find their own files.
"""

import functools
import os
from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]

# A module, and a name in it. A name that the installed version lacks is passed over.
SAVERS = [
    ("torch.distributed.checkpoint", "save"),
    ("safetensors.torch", "save_file"),
    ("safetensors.torch", "save_model"),
    ("accelerate.accelerator", "Accelerator.save_state"),
    ("accelerate.accelerator", "Accelerator.save_model"),
    ("deepspeed.runtime.engine", "DeepSpeedEngine.save_checkpoint"),
    ("peft.peft_model", "PeftModel.save_pretrained"),
    ("transformers.modeling_utils", "PreTrainedModel.save_pretrained"),
    ("transformers.utils.hub", "PushToHubMixin.push_to_hub"),
    *(
        ("transformers.trainer", f"Trainer.{name}")
        for name in ("_save_checkpoint", "save_model", "init_hf_repo", "push_to_hub")
    ),
    *(
        (f"{root}.trainer.trainer", "Trainer.save_checkpoint")
        for root in ("lightning.pytorch", "pytorch_lightning")
    ),
    # Its functions are bound to one client as the module loads, and that client calls these.
    ("huggingface_hub.hf_api", "HfApi.create_commit"),
    *(
        ("huggingface_hub.hf_api", name)
        for name in ("create_commit", "upload_file", "upload_folder")
    ),
]


class Saving:
    def __init__(self, has_weights: Callable[[Any], bool]) -> None:
        self._has_weights = has_weights
        self.was_skipped = False

    def skip(self, original: Function) -> Function:
        @functools.wraps(original)
        def skipped(*_: Any, **__: Any) -> None:
            self.was_skipped = True

        return skipped

    def skip_files(self, save: Function) -> Function:
        """PyTorch and Python also use `torch.save` to pickle into memory."""

        @functools.wraps(save)
        def wrapper(obj: Any, f: Any, *args: Any, **kwargs: Any) -> None:
            if (isinstance(f, str | os.PathLike) or hasattr(f, "name")) and self._has_weights(obj):
                self.was_skipped = True
            else:
                save(obj, f, *args, **kwargs)

        return wrapper


def without_hub(_: Function) -> Function:
    """Stands in for `create_repo`, whose result scripts go on to use."""

    def create_repo(*args: Any, repo_id: str = "", **_: Any) -> Any:
        from huggingface_hub.hf_api import RepoUrl

        name = repo_id or next(each for each in args if isinstance(each, str))
        return RepoUrl(name if "/" in name else f"nobody/{name}")

    return create_repo
