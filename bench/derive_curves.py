"""Writes data/curves.json from published timings of kernels, in the folder that --kernels names.

Each point is the median rate of the timings of about one size. docs/speed.md has the credits.
"""

import argparse
import csv
import json
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from running import ROOT

Points = list[list[float]]

CREDIT = (
    "Medians of timings by NVIDIA's ai-dynamo/aiconfigurator (Apache-2.0) and by "
    "sitar-lab/NeuSight (MIT). bench/derive_curves.py writes this file."
)
# Below this many operations a byte, a product waits for memory, which is priced by itself.
LEAST_INTENSITY = 200
LEAST_FP32_INTENSITY = 30
FEWEST_TIMINGS = 3
# Fewer queries leave a part of the GPU idle.
LEAST_QUERIES = 1 << 17
LARGE_BYTES = 256 << 20
ELEMENTWISE_GPU, ELEMENTWISE_BANDWIDTH = "a100-80gb-pcie", 1935e9
# The kind of each operation, and how many tensors it reads and writes.
ELEMENTWISE = {
    "add": ("streamed", 3),
    "mul": ("streamed", 3),
    "gelu": ("special", 2),
    "tanh": ("special", 2),
    "ln": ("rows", 2),
    "softmax": ("rows", 2),
}


def rows(folder: Path, name: str) -> list[dict[str, str]]:
    with (folder / f"{name}.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def rounded(value: float) -> float:
    return float(f"{value:.3g}")


def medians(timings: Iterable[tuple[float, float]], step: float, fewest: int) -> Points:
    """Each point has sizes within a factor of `step`."""
    bins = defaultdict(list)
    for size, rate in timings:
        bins[round(math.log(size, step))].append((size, rate))
    return [
        [rounded(statistics.median(each)) for each in zip(*bins[key], strict=True)]
        for key in sorted(bins)
        if len(bins[key]) >= fewest
    ]


def products(timings: list[dict[str, str]], item_bytes: int, least: float) -> Points:
    found = []
    for row in timings:
        m, n, k = (int(row[size]) for size in "mnk")
        flops = 2 * m * n * k
        if flops / (item_bytes * (m * n + n * k + m * k)) >= least:
            flops *= int(row.get("batch", 1))
            found.append((flops, 1e3 * flops / float(row["ms"])))
    return medians(found, 4, FEWEST_TIMINGS)


def attention(timings: list[dict[str, str]], width: int) -> Points:
    found = []
    for row in timings:
        length, heads = int(row["seq"]), int(row["batch"]) * int(row["heads"])
        if int(row["head_dim"]) == width and heads * length >= LEAST_QUERIES:
            found.append((length, 1e3 * 2 * heads * length**2 * width / float(row["ms"])))
    return medians(found, 2, FEWEST_TIMINGS)


def link(timings: list[dict[str, str]]) -> Points:
    """The bus bandwidth of gathering and scattering among eight devices."""
    found = [
        (int(row["bytes"]), 1e3 * int(row["bytes"]) * 7 / 8 / float(row["ms"]))
        for row in timings
        if row["devices"] == "8" and row["collective"] in ("all_gather", "reduce_scatter")
    ]
    return medians(found, 2, 1)[::-2][::-1]


def memory_shares(timings: list[dict[str, str]]) -> dict[str, float]:
    shares = defaultdict(list)
    for row in timings:
        if row["gpu"] == ELEMENTWISE_GPU and row["op"] in ELEMENTWISE:
            kind, tensors = ELEMENTWISE[row["op"]]
            moved = 4 * tensors * int(row["rows"]) * int(row["columns"])
            if moved >= LARGE_BYTES:
                shares[kind].append(1e3 * moved / float(row["ms"]) / ELEMENTWISE_BANDWIDTH)
    return {kind: rounded(statistics.median(each)) for kind, each in sorted(shares.items())}


def curves_of(gpu: str, folder: Path) -> dict[str, Points]:
    def own(name: str, *others: str) -> list[dict[str, str]]:
        return [row for row in rows(folder, name) if row["gpu"] in (gpu, *others)]

    curves = {
        "product bf16": products(own("gemm_bf16"), 2, LEAST_INTENSITY),
        "product fp32": products(own("gemm_fp32", f"{gpu}-pcie"), 4, LEAST_FP32_INTENSITY),
        "attention bf16 64": attention(own("attention_forward_bf16"), 64),
        "attention bf16 128": attention(own("attention_forward_bf16"), 128),
        # That host's links are far slower than its kind's.
        "link": [] if gpu == "l40s" else link(own("nccl")),
    }
    return {name: points for name, points in curves.items() if points}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", type=Path, default=ROOT.parent / "shared/gpu-runs/kernels")
    folder = parser.parse_args().kernels
    timings = rows(folder, "gemm_bf16")
    head = {
        "credit": CREDIT,
        "shortest_kernel_seconds": rounded(
            statistics.median(sorted(float(row["ms"]) for row in timings)[:100]) / 1e3
        ),
        "memory_shares": memory_shares(rows(folder, "elementwise_fp32")),
    }
    blocks = []
    for gpu in sorted({row["gpu"] for row in timings}):
        lines = [
            f'      "{name}": [' + ", ".join(f"[{a:g}, {b:g}]" for a, b in points) + "]"
            for name, points in curves_of(gpu, folder).items()
        ]
        blocks.append(f'    "{gpu}": {{\n' + ",\n".join(lines) + "\n    }")
    text = "".join(f'  "{key}": {json.dumps(value)},\n' for key, value in head.items())
    gpus = ",\n".join(blocks)
    (ROOT / "data/curves.json").write_text(f'{{\n{text}  "gpus": {{\n{gpus}\n  }}\n}}\n')


if __name__ == "__main__":
    main()
