"""What differs between the runtimes: how a model is written, loaded and called."""

import importlib.util
import itertools
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ..protocol.errors import missing_package

Arrays = Sequence[Any]  # Of NumPy.
Call = Callable[[Arrays], Arrays]  # Its outputs hold until the call after the next.


@dataclass(frozen=True)
class Engine:
    packages: tuple[str, ...]
    library: Callable[[], Any]
    write: Callable[[torch.export.ExportedProgram, Path], None]
    load: Callable[[Path, int], Call]  # From that folder, for so many threads.


def find_engine(name: str) -> Engine:
    engine = _ENGINES[name]
    if missing := [each for each in engine.packages if importlib.util.find_spec(each) is None]:
        # The other runtimes of the command can still be measured.
        raise missing_package(missing, f"--runtime {name}", "unsupported")
    return engine


def _onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def _write_onnx(program: torch.export.ExportedProgram, folder: Path) -> None:
    torch.onnx.export(program, dynamo=True, verbose=False).save(folder / "model.onnx")


def _load_onnx(folder: Path, threads: int) -> Call:
    library = _onnxruntime()
    options = library.SessionOptions()
    options.intra_op_num_threads = threads
    session = library.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
    inputs = [each.name for each in session.get_inputs()]
    outputs = [each.name for each in session.get_outputs()]
    return lambda arrays: session.run(outputs, dict(zip(inputs, arrays, strict=True)))


def _openvino() -> Any:
    # Its import would send usage data. Where this package cannot be imported, it uses a stub.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


def _write_openvino(program: torch.export.ExportedProgram, folder: Path) -> None:
    library = _openvino()
    graph = library.convert_model(program)
    # It would open every size, which is slower than a fixed one.
    given = (node.meta["val"] for node in program.graph.find_nodes(op="placeholder"))
    shapes = [[size if isinstance(size, int) else -1 for size in each.shape] for each in given]
    graph.reshape(dict(enumerate(shapes[-len(graph.inputs) :])))
    library.save_model(graph, folder / "model.xml", compress_to_fp16=False)


def _load_openvino(folder: Path, threads: int) -> Call:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "NUM_STREAMS": 1,
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",  # Else it takes bf16 where the CPU has that.
    }
    model = _openvino().Core().compile_model(folder / "model.xml", "CPU", settings)
    # A request writes over its outputs, and a cache is the next call's input. So two alternate.
    requests = itertools.cycle([model.create_infer_request() for _ in range(2)])

    def call(arrays: Arrays) -> Arrays:
        return next(requests).infer(list(arrays), share_inputs=True, share_outputs=True).to_tuple()

    return call


_ENGINES = {
    "onnxruntime": Engine(("onnxruntime", "onnxscript"), _onnxruntime, _write_onnx, _load_onnx),
    "openvino": Engine(("openvino",), _openvino, _write_openvino, _load_openvino),
}
