"""Whether `model` and `fit` handle every model type of transformers that has a training head.

A type is right if both commands answer, both count the parameters that transformers' own build of
the named class has, and each tower and the language model get a gradient. Any other type must be
refused with a cause. Put timm and scipy on PYTHONPATH first.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers
from running import BINARY, verdict
from small_models import classes_with_heads, small_configs

sys.path.insert(0, str(Path(__file__).parents[1] / "python"))

from trainmark.worker.models.blueprint import Notes
from trainmark.worker.models.load import TransformersModel
from trainmark.worker.protocol.request import ModelSpec, Trial

MOST_PARAMETERS = 130_000_000
CONTEXTS = (32, 128, 320, 1280, 4096)  # Few, so that one command takes many types.
BATCH = 2
SECONDS = 1
IMAGE_SIDE = 128  # Where the usual one is for detection or segmentation.
TARGET = 0.9
IN_A_COMMAND = 80


@dataclass
class Case:
    kind: str
    name: str
    config: dict[str, Any] | None = None
    parameters: int | None = None  # By transformers alone.
    flags: list[str] = field(default_factory=list)
    is_described: bool = False
    fault: str | None = None  # Found before the commands ran.
    answers: dict[str, str] = field(default_factory=dict)  # By command: "right", or what it said.

    @property
    def is_right(self) -> bool:
        return not self.fault and set(self.answers.values()) == {"right"}

    @property
    def is_clear(self) -> bool:
        """Never a crash or a wrong count."""
        return all(
            each.startswith(("right", "refused", "warned")) for each in self.answers.values()
        )


def own_count(case: Case, values: dict[str, Any]) -> int:
    model_class = getattr(transformers, case.name)
    config = transformers.CONFIG_MAPPING[case.kind].from_dict(json.loads(json.dumps(values)))
    if model_class.config_class is type(text := getattr(config, "text_config", None)):
        config = text
    with torch.device("meta"):
        return sum(each.numel() for each in model_class._from_config(config).parameters())


def describes(case: Case) -> bool:
    try:
        TransformersModel.load(ModelSpec(case.kind, case.config)).describe()
    except Exception:
        return False
    return True


def step_once(case: Case, values: dict[str, Any]) -> None:
    """In this process, where the gradients can be seen. Sets the flags of the commands."""
    blueprint = TransformersModel.load(ModelSpec(case.kind, values))
    facts = blueprint.describe()
    is_large = not facts.has_tokens and facts.image_size in (512, 800)
    sizes: dict[str, Any] = {"image_size": IMAGE_SIDE if is_large else None}
    sizes["audio_seconds"] = SECONDS if facts.audio_seconds else None
    tokens = blueprint.media(Trial(**sizes)).tokens
    seq = next(each for each in CONTEXTS if each >= tokens + 16)
    case.flags = ["--seq", str(seq), *(["--image-size", str(IMAGE_SIDE)] if is_large else [])]
    trial = Trial(batch=BATCH, seq=seq, **sizes)
    model = blueprint.create(trial, torch.float32, Notes())
    batch = blueprint.make_batch(trial, torch.float32, torch.device("cpu"))
    blueprint.loss(model, batch).backward()
    for path, part in model.named_modules():
        weights = [each for each in part.parameters() if each.requires_grad]
        is_tower = isinstance(part, transformers.PreTrainedModel)
        # A tokenizer of images or sound is never trained with the model that it serves.
        if is_tower and weights and not re.search("vq|codec|tokenizer", path):
            assert any(each.grad is not None for each in weights), f"{path} gets no gradient"


def prepare(case: Case) -> Case:
    """With the smallest config that steps; failing that, the first that transformers builds."""
    tried = []
    try:
        configs = small_configs(case.kind, case.name)
    except Exception as error:
        return Case(case.kind, case.name, fault=f"no small config: {error}")
    for values in configs:
        each = Case(case.kind, case.name, values, flags=["--seq", str(CONTEXTS[0])])
        try:
            each.is_described = describes(each)
            each.parameters = own_count(each, values)
            if each.parameters > MOST_PARAMETERS:
                continue
            step_once(each, values)
            return each
        except Exception as error:
            each.fault = " ".join(str(error).split())[:200] or type(error).__name__
            tried.append(each)
    too_large = Case(case.kind, case.name, fault="no small config")
    return min(tried, key=lambda each: each.parameters is None, default=too_large)


def judge(case: Case, trial: dict[str, Any]) -> str:
    if trial["outcome"] != "ok":
        word = "refused" if trial["outcome"] == "unsupported" else trial["outcome"]
        return f"{word}: {trial['cause']}"
    count = trial["metrics"]["parameter_count"]["value"]
    # A class that has no loss of its own is still built whole, and stepped.
    less = [
        text
        for text, code in zip(trial["warnings"], trial["warning_codes"], strict=True)
        if code == "model-differs" and not re.search("mean square|is padded", text)
    ]
    if less:
        return f"warned: {less[0]}"
    return "right" if count == case.parameters else f"counted {count}, not {case.parameters}"


def run(command: str, cases: list[Case], folder: Path) -> None:
    words = [BINARY, command, *(folder / f"{case.kind}.json" for case in cases), *cases[0].flags]
    words += ["--batch", BATCH, "--audio-seconds", SECONDS, "--device", "cpu", "--keep-going"]
    words += ["--steps", 1, "--warmup", 0] if command == "model" else []
    words += ["--python", sys.executable, "--store", folder / "store", "--format", "json"]
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, check=False)
    if "Traceback" in done.stderr or not done.stdout:
        word = "refused" if done.returncode == 2 and "Traceback" not in done.stderr else "crashed"
        for case in cases:
            case.answers[command] = f"{word}: {' '.join(done.stderr.split())[-300:]}"
        return
    for case, trial in zip(cases, json.loads(done.stdout)["trials"], strict=True):
        case.answers[command] = judge(case, trial)


def groups(cases: list[Case]) -> Iterator[list[Case]]:
    """A model that cannot be described ends a whole command, so it gets one of its own."""
    described = sorted((case for case in cases if case.is_described), key=lambda case: case.flags)
    for _, alike in itertools.groupby(described, lambda case: case.flags):
        while group := list(itertools.islice(alike, IN_A_COMMAND)):
            yield group
    yield from ([case] for case in cases if case.config and not case.is_described)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("types", nargs="*", help="only these model types")
    parser.add_argument("--keep", type=Path, help="a folder for each type's result, to go on from")
    options = parser.parse_args()
    os.environ |= {"OMP_NUM_THREADS": "1", "HF_HUB_OFFLINE": "1"}
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    classes = classes_with_heads(options.types)
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        (folder / "results").mkdir(parents=True, exist_ok=True)

        def save(case: Case) -> None:
            (folder / f"{case.kind}.json").write_text(json.dumps(case.config))
            (folder / "results" / case.kind).write_text(json.dumps(asdict(case)))

        def load() -> list[Case]:
            files = (folder / "results" / kind for kind in classes)
            return [Case(**json.loads(file.read_text())) for file in files if file.exists()]

        known = {case.kind for case in load()}
        with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=100) as pool:
            new = [Case(kind, name) for kind, name in classes.items() if kind not in known]
            for case in pool.imap(prepare, new):
                save(case)
        cases = load()
        for command in ("model", "fit"):
            for group in groups([case for case in cases if command not in case.answers]):
                run(command, group, folder)
                for case in group:
                    save(case)
    report(cases)


def report(cases: list[Case]) -> None:
    for case in cases:
        if not case.is_right:
            said = {f"{key} {each}" for key, each in case.answers.items() if each != "right"}
            print(f"{case.kind}: {min(said, default=case.fault)}"[:250])
    right = sum(case.is_right for case in cases)
    for command in ("model", "fit"):
        count = sum(case.answers.get(command) == "right" and not case.fault for case in cases)
        print(f"{command} is right for {count}")
    unclear = [case.kind for case in cases if not case.is_clear]
    print(
        f"both are right for {right} of {len(cases)} types, {right / len(cases):.1%}: "
        f"{verdict(right >= TARGET * len(cases))}\n"
        f"not run, for want of a small config: {sum(not case.config for case in cases)}\n"
        f"crashed or counted wrongly: {', '.join(unclear) or 'none'}: {verdict(not unclear)}"
    )


if __name__ == "__main__":
    main()
