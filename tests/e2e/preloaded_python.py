"""A Python that has imported PyTorch already, which spares each test about six seconds.

A server imports it once. The program that `running` yields is used like `python`: it hands its
arguments, variables, folder and descriptors to the server, which forks and runs the script. The
script ends when that program does, and the other way round. Whatever a fork could not do
faithfully, such as an option of Python's or another PYTHONPATH, starts a real Python.

The script is no descendant of its caller. So a test that looks at processes, or at their memory or
processor time, or at the import itself, is marked `fresh_python`.
"""

import contextlib
import fcntl
import gc
import importlib
import json
import os
import runpy
import shlex
import signal
import socket
import subprocess
import sys

# peft is left out, because the worker has its own way of importing it.
MODULES = ("torch", "torch._dynamo", "transformers.modeling_utils")

# The starts of the names of variables that take effect during those imports.
READ_AT_IMPORT = ("PYTHONPATH", "HF_", "OMP_", "LD_", "TORCH_", "TRANSFORMERS_")


@contextlib.contextmanager
def running(folder, variables):
    """Starts the server, and yields the program."""
    program = folder / "python"
    relay_words = shlex.join([sys.executable, "-I", "-S", __file__, "relay", str(program)])
    program.write_text(f'#!/bin/sh\nexec {relay_words} "$@"\n')
    program.chmod(0o755)
    (folder / "python.json").write_text(json.dumps(read_at_import(variables)))
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{program}.socket")
        listener.listen()
        words = [sys.executable, __file__, "serve", program, str(listener.fileno())]
        server = subprocess.Popen(
            words, env=variables, stdin=subprocess.PIPE, pass_fds=[listener.fileno()]
        )
    with server:
        yield program


def read_at_import(variables):
    return {name: text for name, text in variables.items() if name.startswith(READ_AT_IMPORT)}


def relay(program, *words):
    """Stands in the script's place until that ends, and then ends in the same way."""
    # The worker's channel is descriptor 3.
    descriptors = [number for number in range(4) if os.path.exists(f"/proc/self/fd/{number}")]
    with open(f"{program}.json") as file:
        is_alike = json.load(file) == read_at_import(os.environ)
    if not (is_alike and words and words[0].endswith(".py")):
        os.execv(sys.executable, [sys.executable, *words])
    request = {"words": words, "variables": dict(os.environ), "folder": os.getcwd()}
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(f"{program}.socket")
        socket.send_fds(server, [b"."], descriptors)
        server.sendall(json.dumps(request).encode() + b"\n")
        status = int(server.makefile().readline())
    if status < 0:
        with contextlib.suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    sys.exit(status)


def when_closed(descriptor, action):
    """Calls `action` once the other end, which has nothing more to say, is closed."""
    signal.signal(signal.SIGIO, lambda *_: action())
    fcntl.fcntl(descriptor, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_ASYNC)


def serve(program, listener):
    when_closed(sys.stdin, lambda: os._exit(0))
    gc.disable()
    for module in MODULES:
        importlib.import_module(module)
    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(fileno=int(listener)) as listening:
        while True:
            caller, _ = listening.accept()
            if os.fork() == 0:
                break
            caller.close()

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    with caller, caller.makefile() as lines:
        descriptors = socket.recv_fds(caller, 1, 4)[1]
        request = json.loads(lines.readline())
        if script := os.fork():
            watch_over(script, caller)
    run_script(program, descriptors, **request)


def watch_over(script, caller):
    """Tells the caller how the script ended, or kills the script if the caller goes first."""
    try:
        when_closed(caller, lambda: os.kill(script, signal.SIGKILL))
        status = os.waitstatus_to_exitcode(os.waitpid(script, 0)[1])
        signal.signal(signal.SIGIO, signal.SIG_IGN)
        caller.sendall(f"{status}\n".encode())
    finally:
        os._exit(0)


def run_script(program, descriptors, words, variables, folder):
    for target, descriptor in enumerate(descriptors):
        os.dup2(descriptor, target)
        os.close(descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    sys.executable, sys.argv = program, words
    sys.path[0] = os.path.dirname(os.path.realpath(words[0]))
    try:
        runpy.run_path(words[0], run_name="__main__")
    finally:
        gc.unfreeze()  # Or libraries report frozen objects as leaks when Python exits.


if __name__ == "__main__":
    {"relay": relay, "serve": serve}[sys.argv[1]](*sys.argv[2:])
