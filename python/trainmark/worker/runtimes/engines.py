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

from ..protocol.errors import WorkerError

Arrays = Sequence[Any]  # Of NumPy.
Call = Callable[[Arrays], Arrays]  # Its outputs hold until the call after the next.


@dataclass(frozen=True)
class Engine:
    packages: tuple[str, ...]
    library: Callable[[], Any]
    write: Callable[[torch.export.ExportedProgram, Path], str | None]  # It may give a warning.
    # From that folder, for so many threads, and for inputs like these if all calls have such.
    load: Callable[[Path, int, Arrays | None], Call]


def find_engine(name: str) -> Engine:
    engine = _ENGINES[name]
    if missing := [each for each in engine.packages if importlib.util.find_spec(each) is None]:
        raise WorkerError(
            "unsupported",
            f"--runtime {name} needs the Python package {' and '.join(missing)}",
            f"run `{sys.executable} -m pip install {' '.join(missing)}`",
        )
    return engine


def _onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def _write_onnx(program: torch.export.ExportedProgram, folder: Path) -> None:
    torch.onnx.export(program, dynamo=True, verbose=False).save(folder / "model.onnx")


def _load_onnx(folder: Path, threads: int, _fixed: Arrays | None) -> Call:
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


def _write_openvino(program: torch.export.ExportedProgram, folder: Path) -> str | None:
    library, warning = _openvino(), None
    try:
        graph = library.convert_model(program)
    except Exception:  # As for attention whose heads are as wide as the context is long.
        graph = library.convert_model(program.run_decompositions())
        warning = "OpenVINO took the model only in simpler operations, which may be slower"
    library.save_model(graph, folder / "model.xml", compress_to_fp16=False)
    return warning


def _load_openvino(folder: Path, threads: int, fixed: Arrays | None) -> Call:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "NUM_STREAMS": 1,
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",  # Else it takes bf16 where the CPU has that.
    }
    core = _openvino().Core()
    graph = core.read_model(folder / "model.xml")
    if fixed:
        graph.reshape({number: list(each.shape) for number, each in enumerate(fixed)})
    model = core.compile_model(graph, "CPU", settings)
    # A request writes over its outputs, and a cache is the next call's input. So two alternate.
    requests = itertools.cycle([model.create_infer_request() for _ in range(2)])

    def call(arrays: Arrays) -> Arrays:
        return next(requests).infer(list(arrays), share_inputs=True, share_outputs=True).to_tuple()

    return call


_ENGINES = {
    "onnxruntime": Engine(("onnxruntime", "onnxscript"), _onnxruntime, _write_onnx, _load_onnx),
    "openvino": Engine(("openvino",), _openvino, _write_openvino, _load_openvino),
}
