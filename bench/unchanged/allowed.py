"""The differences from the release that are wanted. Any other fails the comparison."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Added:
    """Text that is cut from the new side before comparing."""

    parts: str  # Searched for in a part's name: "stdout of ...", "file requests.jsonl", ...
    text: str  # A regular expression, in which ^ and $ match at each line.
    reason: str


@dataclass(frozen=True)
class Fixed:
    """Cases that are meant to differ."""

    cases: str  # Searched for in "group: name of the case".
    reason: str
    lines: str = ""  # If given, only changed lines in which this is found are excused.


def json_field(name: str) -> str:
    """Matches a field with its comma. Its value may hold lists and objects, three deep."""
    string = r'"(?:[^"\\]|\\.)*"'
    plain = rf'{string}|[^"{{}}\[\]]'
    nested = rf"[{{\[](?:{plain})*[}}\]]"
    for _ in range(2):
        nested = rf"[{{\[](?:{plain}|{nested})*[}}\]]"
    field = rf'"{name}": ?(?:{string}|{nested}|[-+.\w]+)'
    return rf",\s*{field}|{field},\s*"


def additions_of(axis: str, default: str) -> list[Added]:
    reason = "a new axis, at its default"
    return [
        Added("", rf'"{axis.replace("-", "[-_]")}": ?(?:"{default}"|null),\s*', reason),
        Added("", rf"{axis}={default},?\s|{axis}\\u0000{default}\\u0000", reason),
        Added("stdout", rf"^  --{axis} .*\n(?: {{30}}.*\n)?| --{axis}(?= --)", reason),
        Added("stderr", rf"\b{axis}, ", reason),
    ]


NEW_AXES = {"clip": "off", "allocator": "default"}

ADDED = [
    *(added for axis in NEW_AXES.items() for added in additions_of(*axis)),
    Added("requests.jsonl", json_field("layout"), "the worker is told the layout's degrees"),
    Added("", json_field("cause_code"), "a cause has a code"),
    Added("", json_field("warning_codes"), "so has a warning"),
    Added(
        "", r',\s*"source": ?"(?:[^"\\]|\\.)* in: (?:[^"\\]|\\.)*"', "a preset says what it read"
    ),
    Added("stdout", r"^What was read in .*:\n(?:  .*\n)+", "and so does its report"),
    Added("", r',"kind":"(?:command|model)"(?=})', "a trial says what kind of workload it runs"),
    *(
        Added("", json_field(name), "for measuring in turns, and loss curves")
        for name in ("commits", "loss_tolerance", "losses", "certain", "remedy", "contrasts")
    ),
    Added("run.json", r',"repeat":null(?=})', "a job may make one repeat"),
    *(Added("", json_field(name), "for profile") for name in ("advice", "observation")),
    *(
        Added("", json_field(name), "a forecast has parts, a margin for blocks, and verdicts")
        for name in (
            "logits",
            "saved",
            "block_bytes_per_sample",
            "block_share",
            "outside",
            "is_emulated",
            "verdicts",
        )
    ),
]

FIXED = [
    Fixed(
        "^run: {model", "the list of keys names the new axes", lines="the choices|requirements_path"
    ),
    Fixed("^help: fit --help", "fit lists only the flags that act there"),
    Fixed(
        "^help: completion",
        "and completes only those",
        lines=r"^ +(fit|profile|sweep|run)\) |model fit",
    ),
    Fixed("^(help|usage): ", "there is a command profile", lines="^  profile |choose from model"),
    Fixed("^help: (sweep|run) --help", "they take the flags of profile"),
    Fixed("^help: compare --help|^usage: compare", "compare takes --refs"),
    Fixed("^(help|usage): ", "there is a command bisect", lines="bisect|^  compare "),
    Fixed("^(search|cmd-search): ", "the search chooses by paired ratios"),
    Fixed("", "a winner of one attempt says so", lines="one attempt|--repeat 5 measures"),
    Fixed("^store: .*echo 2 >", "format 2 exists"),
    Fixed("^usage: fit( tiny-llama --steps 3)?$", "fit takes --cmd"),
    Fixed(
        "^model: .*faults=(nan|overflow)",
        "bf16 is advised only where there is one",
        lines="try --precision",
    ),
    Fixed(r"^(plan|fit): fit .*(--gpu (v100|t4)|bf16=no)", "a GPU without bf16 is not given it"),
    Fixed(r"^fit: .*(adafactor|70b --gpu a40 --method gptq)", "fsdp cannot run these"),
    Fixed("^plan: .*flash_attention_2 .gpus=1 bf16=no", "nor is it advised bf16"),
    Fixed(
        r"^(fit|search): .*(--gpu |gpus=\d)|^compare: released fit",
        "a GPU's margin has a new shape",
    ),
    Fixed(r"^fit: |documents/fit$|rerun .*/fit.json", "the activations are split"),
    Fixed(r"^(sweep|cmd-search): .*--metric 'step_ms=", "a time is better when lower"),
    Fixed(
        r"^scan: .*(logs/field/|logs/.*\.stderr|bfc-|slurm-time-limit|mlperf|--preset tqdm|"
        r"corpus/logs/(tiny-rate|coqui-tts|espnet|flair|inner-steps|keras|kohya|marian|olmo))",
        "logs are read by their general form, and a time limit keeps the speed",
    ),
    Fixed("", "there are more presets and metrics", lines=r"fairseq|seconds_to_target"),
    Fixed("^run: run --benchmark steps --global-batch", "model entries obey --global-batch"),
]
