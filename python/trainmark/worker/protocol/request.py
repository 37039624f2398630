"""The agent's requests as values. Imports nothing heavy."""

from dataclasses import dataclass, field, fields
from typing import Any

from .channel import Message
from .errors import WorkerError

PROTOCOL = 1


@dataclass(frozen=True)
class ModelSpec:
    id: str
    config: dict[str, Any] | None = None
    task: str | None = None
    trust_remote_code: bool = False
    options: dict[str, str] = field(default_factory=dict)

    @property
    def has_real_weights(self) -> bool:
        """Whether the checkpoint's weights are loaded (`--weights`), in place of random ones."""
        return self.options.get("weights") == "true"

    @classmethod
    def parse(cls, message: Message) -> "ModelSpec":
        return cls(**_given_fields(cls, message))


@dataclass(frozen=True)
class Layout:
    """How a trial's devices share the work. A degree of 0 means that there is no such part.

    That differs from 1: `ddp` on one device has `replicate` 1, and runs under torch.distributed.
    The degrees multiply to the devices. `parallel/meshes.py` says how the ranks are arranged.
    """

    replicate: int = 0
    shard: int = 0
    pipeline: int = 0
    context: int = 0
    expert: int = 0  # Its ranks are replicas too: each has a batch of its own.
    tensor: int = 0
    zero_stage: int = 0  # If set, DeepSpeed runs the replicas.

    @property
    def is_distributed(self) -> bool:
        return self != Layout()

    @property
    def is_plain_ddp(self) -> bool:
        return self.replicate > 0 and self == Layout(replicate=self.replicate)

    @property
    def replicas(self) -> int:
        """Data-parallel groups, each with a batch of its own."""
        return (self.replicate or 1) * (self.shard or 1) * (self.expert or 1)

    @property
    def devices_per_stage(self) -> int:
        return self.replicas * (self.context or 1) * (self.tensor or 1)

    @property
    def devices(self) -> int:
        return self.devices_per_stage * (self.pipeline or 1)

    @property
    def micro_batches_ahead(self) -> int:
        """How many more than one a pipeline's first stage holds at a time."""
        return max(self.pipeline - 1, 0)

    def can_offload(self, what: str) -> bool:
        if what == "all":
            return self.shard > 0 or self.zero_stage == 3
        return what == "off" or self.zero_stage > 0

    @classmethod
    def parse(cls, message: Message) -> "Layout":
        _refuse_unknown(cls, message, "layout key")
        return cls(**_given_fields(cls, message))


@dataclass(frozen=True)
class Trial:
    """One field for each axis. A request's `trial` may have no other key."""

    batch: int = 1
    seq: int | None = None
    image_size: int | None = None  # None, for these two, is the model's own.
    audio_seconds: float | None = None
    method: str = "full"
    lora_rank: int = 8
    lora_targets: list[str] | None = None
    lora_dropout: float = 0.0
    precision: str = "fp32"
    devices: int = 1
    parallel: str = "none"  # The layout's name, for messages only.
    layout: Layout = field(default_factory=Layout)
    checkpointing: bool | str = False  # Or "selective", "every2", ...
    compile: bool | str = False  # Or "blocks".
    accumulate: int = 1
    optimizer: str = "adamw"
    clip: float | None = None
    loss: str = "default"
    offload: str = "off"
    allocator: str | None = None  # On a GPU. None leaves it to the environment.
    attention: str | None = None
    mode: str = "train"
    new_tokens: int = 0
    runtime: str = "torch"

    @property
    def infers(self) -> bool:
        return self.mode == "infer"

    @property
    def is_quantised(self) -> bool:
        return self.method in ("qlora", "gptq-lora")

    @property
    def wants_flash_attention(self) -> bool:
        return (self.attention or "").startswith("flash_attention")

    @classmethod
    def parse(cls, message: Message) -> "Trial":
        _refuse_unknown(cls, message, "axis")
        layout = Layout.parse(message.get("layout") or {})
        trial = cls(**_given_fields(cls, message | {"layout": layout}))
        if layout.devices != trial.devices:
            raise WorkerError(
                "unsupported",
                f"the layout {trial.parallel} does not run on {trial.devices} devices",
                "use --parallel auto",
            )
        if not layout.can_offload(trial.offload):
            text = f"the layout {trial.parallel} cannot offload {trial.offload}"
            raise WorkerError("unsupported", text, "use --parallel auto")
        return trial


@dataclass(frozen=True)
class TrialRequest:
    """A model, a trial and where it runs: what `measure` and `trace` are asked about."""

    model: ModelSpec
    trial: Trial
    device: str = "cpu"
    memory_limit: int | None = None
    rivals: tuple[Trial, ...] = ()  # The trial at each batch size, or in each runtime, of a match.
    exports: str | None = None  # A folder that keeps exported models from attempt to attempt.

    @classmethod
    def parse(cls, message: Message) -> "TrialRequest":
        return cls(
            ModelSpec.parse(message["model"]),
            Trial.parse(message["trial"]),
            message["device"],
            message.get("memory_limit"),
            tuple(Trial.parse(message["trial"] | rival) for rival in message.get("rivals", ())),
            message.get("exports"),
        )


def check_protocol(message: Message) -> None:
    if message.get("protocol") != PROTOCOL:
        raise WorkerError(
            "failed", f"the worker speaks protocol {PROTOCOL}, not {message.get('protocol')}"
        )


def _refuse_unknown(kind: type, message: Message, what: str) -> None:
    """Ignoring an unknown key would label a measurement with a setting that it never had."""
    if unknown := sorted(message.keys() - {each.name for each in fields(kind)}):
        raise WorkerError("failed", f'the worker does not know the {what} "{unknown[0]}"')


def _given_fields(kind: type, message: Message) -> Message:
    """Null and absent both mean the default."""
    names = (each.name for each in fields(kind))
    return {name: message[name] for name in names if message.get(name) is not None}
