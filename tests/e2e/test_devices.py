"""Telemetry and `doctor` through the real binary, with stand-ins for the absent hardware."""

import os
import sys
import time
from dataclasses import replace

import pytest
from driver import ROOT, SPEED, value

GIB = 2**30

# Tells the stand-in driver that it holds 3 GiB of its first visible GPU, as CUDA would.
TRAIN = """\
gpu=${CUDA_VISIBLE_DEVICES:-0}
echo "$gpu" >> used
echo "${AS_PID:-$$} 3221225472" >> "$STAND_IN_GPUS/$gpu/processes"
echo 4294967296 > "$STAND_IN_GPUS/$gpu/used"
echo speed 1
sleep 2
"""


def put(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(f"{content}\n")


def without_gpus(program, **variables):
    inherited = {k: v for k, v in program.variables.items() if not k.endswith("_VISIBLE_DEVICES")}
    root = {"TRAINMARK_SYSTEM_ROOT": str(program.folder / "root")}
    return replace(program, variables=inherited | root | variables)


@pytest.fixture
def nvidia(trainmark):
    """The program on a machine with two A100s."""
    library = ROOT / "build/sanitize/stand_in"
    if not (library / "libnvidia-ml.so.1").is_file():
        pytest.skip("the stand-in for NVML is not built: run make sanitize")
    gpus = trainmark.folder / "gpus"
    put(gpus, driver="550.54.15")
    for index in "01":
        put(gpus / index, name="NVIDIA A100-SXM4-80GB", uuid=f"GPU-{index}abc", total=80 * GIB)
        put(gpus / index, used=0, percent=90, milliwatts=300_000 + 50_000 * int(index), links=12)
    (trainmark.folder / "train").write_text(TRAIN)
    return without_gpus(trainmark, LD_LIBRARY_PATH=str(library), STAND_IN_GPUS=str(gpus))


def train(program, *more, **options):
    return program.json("sweep", "--base-cmd", "sh train", *SPEED, *more, **options)


def test_a_commands_gpu_is_measured_and_recorded(nvidia):
    document = train(nvidia, env={"CUDA_VISIBLE_DEVICES": "1"})
    (trial,) = document["trials"]
    assert value(trial, "peak_device_memory_bytes") == 3 * GIB
    assert value(trial, "utilization") == pytest.approx(0.9)
    assert value(trial, "power_watts") == pytest.approx(350)
    # The devices are watched while the script sleeps, and no longer than the attempt lasts.
    assert 350 <= value(trial, "energy_joules") <= 351 * trial["attempts"][0]["seconds"]
    environment = document["run"]["environment"]
    assert (environment["gpu_count"], environment["driver"]) == ("1", "550.54.15")
    assert environment["interconnect"] == "NVLink (12 links)"


def test_heat_and_another_process_are_warnings_and_isolation_refuses_the_latter(nvidia):
    put(nvidia.folder / "gpus/0", reasons=0x40, processes=f"{os.getpid()} {GIB}")
    (trial,) = train(nvidia)["trials"]
    warnings = " ".join(trial["warnings"])
    assert "throttled by heat" in warnings and f"pid {os.getpid()}" in warnings
    assert value(trial, "peak_device_memory_bytes") == 3 * GIB

    only_0 = {"CUDA_VISIBLE_DEVICES": "0"}
    (trial,) = train(nvidia, "--isolation", "error", status=1, env=only_0)["trials"]
    assert trial["outcome"] == "failed" and "another process" in trial["cause"]
    assert (nvidia.folder / "used").read_text() == "0\n"  # The second sweep's script never started.


def test_in_a_container_memory_is_that_of_the_whole_device(nvidia):
    namespaces = nvidia.folder / "root/proc/self/ns"
    namespaces.mkdir(parents=True)
    (namespaces / "pid").symlink_to("pid:[4026532999]")
    (trial,) = train(nvidia, "--isolation", "error", env={"AS_PID": "5000001"})["trials"]
    assert value(trial, "peak_device_memory_bytes") == 4 * GIB
    assert any("whole device" in warning for warning in trial["warnings"])


def test_jobs_run_side_by_side_on_disjoint_gpus(nvidia):
    trials = train(nvidia, "--variations", "a|b", "--jobs", "2")["trials"]
    assert sorted((nvidia.folder / "used").read_text().split()) == ["0", "1"]  # Numbers, no UUIDs.
    assert sorted(round(value(trial, "power_watts")) for trial in trials) == [300, 350]


def test_our_own_process_that_the_driver_still_lists_is_no_intruder(nvidia):
    listed = nvidia.folder / "gpus/0/processes"
    (nvidia.folder / "train").write_text(f"echo $$ {GIB} > {listed}; echo speed 1")
    words = ("sweep", "--base-cmd", "sh train", *SPEED, "--variations=a|b", "--isolation=error")
    engine = nvidia.start(*words, env={"CUDA_VISIBLE_DEVICES": "0"})
    assert engine.stderr.readline().startswith("[1/2]")
    time.sleep(0.1)  # The driver forgets the process a moment after the first trial has ended.
    listed.unlink()
    assert "another process" not in engine.communicate(timeout=60)[0] and engine.returncode == 0


def test_on_a_cpu_memory_and_utilisation_are_measured_and_unknown_power_is_left_out(trainmark):
    (trainmark.folder / "work.py").write_text(
        "import time\nheld = b'x' * (200 << 20)\n"
        "while time.process_time() < 1: pass\nprint('speed 1')"
    )
    (trial,) = without_gpus(trainmark).json("sweep", "--base-cmd", "work.py", *SPEED)["trials"]
    assert 200 << 20 < value(trial, "peak_device_memory_bytes") < 260 << 20
    cores = len(os.sched_getaffinity(0))
    busy = value(trial, "utilization") * cores * value(trial, "wall_seconds")
    assert busy == pytest.approx(1, abs=0.3)
    assert trial["metrics"].get("power_watts", {}).get("value") is None


def checks_of(document):
    return {(check["section"], check["name"]): check for check in document["checks"]}


@pytest.mark.sanitized
def test_doctor_shows_an_mi250_as_one_card_and_survives_a_broken_python(trainmark):
    root = trainmark.folder / "root"
    for die in (0, 1):
        properties = f"device_id 29708\nsimd_count 416\nsimd_per_cu 4\ndrm_render_minor {die}"
        put(root / f"sys/class/kfd/kfd/topology/nodes/{die}", gpu_id=die + 7, properties=properties)
        put(root / f"sys/class/drm/renderD{die}/device", mem_info_vram_total=64 * GIB)
        put(root / "dev/dri", **{f"renderD{die}": ""})
    put(root / "dev", kfd="")
    program = without_gpus(trainmark)
    for python in ("/bin/false", "/no/such/python"):
        shown = program("doctor", "--python", python, "--format", "md").stdout
        assert "AMD Instinct MI250, one card with 2 devices, 64" in shown
        assert f"{python} does not run" in shown


def test_doctor_explains_a_driver_that_does_not_start_and_a_python_without_torch(nvidia):
    put(nvidia.folder / "gpus", status=18)
    python = nvidia.folder / "python"
    python.write_text(f'#!/bin/sh\nexec {sys.executable} -I -S "$@"\n')
    python.chmod(0o755)
    checks = checks_of(nvidia.json("doctor", "--python", python))
    assert "different versions" in checks["machine", "GPU"]["detail"]
    assert checks["python", "torch"]["cure"].endswith("-m pip install torch")
    assert not checks["method", "full"]["available"]
    assert nvidia("doctor", "--python", python).stdout.startswith("Models cannot be measured here")


@pytest.mark.fresh_python
@pytest.mark.torch
def test_doctor_says_what_can_run_and_that_torch_does_not_see_the_gpus(nvidia):
    document = nvidia.json("doctor", env={"CUDA_VISIBLE_DEVICES": "GPU-1abc"})
    checks = checks_of(document)
    assert [gpu["uuid"] for gpu in document["gpus"]] == ["GPU-1abc"]
    assert checks["method", "lora"]["available"]
    assert checks["python", "torch"]["detail"] == document["environment"]["torch"]
    assert checks["python", "GPUs in torch"]["detail"] == "0 of 1"

    # A sweep reads the versions without importing anything, and must find the same.
    swept = nvidia.json("sweep", "--base-cmd", "echo speed 1", *SPEED)["run"]["environment"]
    for name in ("python", "torch", "cuda", "rocm", "transformers", "peft"):
        assert swept.get(name) == document["environment"].get(name)
