"""Keeps a script's weights from taking the host's memory on their way to the emulated GPU.

A page costs nothing until it is written, and the emulator reads none. So a large parameter gets
fresh pages, which makes it "hollow", and whatever would fill it is skipped. Files of weights are
mapped and never read. All this ends when the script begins to compute.
"""

import functools
import mmap
import os
import weakref
import zipfile
from collections.abc import Callable
from typing import Any

import torch

from . import library

Function = Callable[..., Any]

_LEAST_BYTES = 1 << 18
_LARGE_FILE = 1 << 26
_WEIGHT_FILES = (".safetensors", ".bin", ".ckpt")
_UNRESERVED = mmap.MAP_PRIVATE | 0x4000  # MAP_NORESERVE: it may be larger than the host's memory.
_FILLS = (
    "normal_",
    "uniform_",
    "zero_",
    "fill_",
    "copy_",
    "erfinv_",
    "clamp_",
    "mul_",
    "div_",
    "add_",
)
_COPIES = ("float", "half", "bfloat16", "clone", "contiguous")
_READS = ("numpy", "tolist", "__reduce_ex__")


class HollowWeights:
    def __init__(self) -> None:
        self._made: set[int] = set()  # The addresses of hollow storages.
        self._files: dict[int, int] = {}  # From the first address of a mapped file to its end.
        self._undo: list[Callable[[], None]] = []

    def begin(self) -> None:
        initialisers = [name for name in vars(torch.nn.init) if name[0] != "_" and name[-1] == "_"]
        for owner, names, wrapper_of in (
            (torch.Tensor, _FILLS, self._fill),
            (torch.nn.init, initialisers, self._fill),
            (torch.Tensor, _COPIES, self._copy),
            (torch.Tensor, ("to",), self._move),
            (torch.Tensor, _READS, self._read),
            (torch.Tensor, ("cpu",), _sealing_on_invention),
            (torch, ("cat", "stack"), self._join),
            (torch, ("load",), self._load),
            (torch.UntypedStorage, ("from_file",), self._map_file),
        ):
            for name in names:
                own = vars(owner).get(name)
                self._undo.append(
                    functools.partial(setattr, owner, name, own)
                    if own
                    else functools.partial(delattr, owner, name)
                )
                original = getattr(owner, name)
                setattr(owner, name, functools.wraps(original)(wrapper_of(original)))
        for name in ("cat", "stack"):  # TorchScript would try to compile the wrapper.
            torch.jit._builtins._register_builtin(getattr(torch, name), f"aten::{name}")
        hook = torch.nn.modules.module.register_module_parameter_registration_hook(self._empty)
        self._undo.append(hook.remove)

    def are_in(self, value: Any) -> bool:
        """Whether saving `value` would save weights. Once the script computes, all is taken to."""
        return not self._undo or any(
            isinstance(each, torch.nn.Module) or getattr(each, "is_cuda", False) or self.holds(each)
            for each in torch.utils._pytree.tree_leaves(value)
        )

    def end(self) -> None:
        while self._undo:
            self._undo.pop()()

    def holds(self, tensor: Any) -> bool:
        if not self._undo or not _is_large_on_host(tensor):
            return False
        start = tensor.untyped_storage().data_ptr()
        files = list(self._files.items())  # A loader's threads may add to it.
        return start in self._made or any(first <= start < end for first, end in files)

    def _hollow(self, like: Any) -> Any:
        pages = mmap.mmap(-1, like.numel() * like.element_size(), _UNRESERVED)
        flat = torch.frombuffer(pages, dtype=like.dtype)
        self._made.add(flat.data_ptr())
        weakref.finalize(pages, self._made.discard, flat.data_ptr())
        return flat.view(like.shape).detach()

    def _empty(self, _module: Any, _name: str, parameter: Any) -> None:
        if _is_large_on_host(parameter) and not self.holds(parameter):
            parameter.data = self._hollow(parameter)

    def _fill(self, original: Function) -> Function:
        def wrapper(tensor: Any, *args: Any, **kwargs: Any) -> Any:
            is_upload = bool(args) and self.holds(args[0]) and tensor.is_cuda
            return tensor if is_upload or self.holds(tensor) else original(tensor, *args, **kwargs)

        return wrapper

    def _copy(self, original: Function) -> Function:
        def wrapper(tensor: Any, *args: Any, **kwargs: Any) -> Any:
            if not self.holds(tensor) or _is_recorded(tensor):
                return original(tensor, *args, **kwargs)
            twin = _on_meta(tensor)
            result = original(twin, *args, **kwargs)
            return tensor if result is twin else self._hollow(result)

        return wrapper

    def _move(self, original: Function) -> Function:
        """PyTorch changes the type on the host, also on the way to a GPU."""

        def wrapper(tensor: Any, *args: Any, **kwargs: Any) -> Any:
            if self.holds(tensor) and not _is_recorded(tensor):
                kinds = (getattr(each, "dtype", each) for each in (*args, *kwargs.values()))
                kind = next((each for each in kinds if isinstance(each, torch.dtype)), tensor.dtype)
                if kind != tensor.dtype:
                    tensor = self._hollow(_on_meta(tensor, kind))
            return original(tensor, *args, **kwargs)

        return _sealing_on_invention(wrapper)

    def _join(self, original: Function) -> Function:
        def wrapper(tensors: Any, *args: Any, **kwargs: Any) -> Any:
            first = tensors[0] if isinstance(tensors, list | tuple) and tensors else None
            if not self.holds(first) or _is_recorded(first) or "out" in kwargs:
                return original(tensors, *args, **kwargs)
            return self._hollow(original(list(map(_on_meta, tensors)), *args, **kwargs))

        return wrapper

    def _read(self, original: Function) -> Function:
        """Seals the guard when hollow values leave PyTorch, as they may be bound for a file."""

        def wrapper(tensor: Any, *args: Any, **kwargs: Any) -> Any:
            if self.holds(tensor):
                library.seal()
            return original(tensor, *args, **kwargs)

        return _sealing_on_invention(wrapper)

    def _load(self, original: Function) -> Function:
        def wrapper(f: Any, *args: Any, **kwargs: Any) -> Any:
            is_file = isinstance(f, str | os.PathLike) and os.path.isfile(f)
            if is_file and os.path.getsize(f) >= _LARGE_FILE and zipfile.is_zipfile(f):
                kwargs["mmap"] = True
            return original(f, *args, **kwargs)

        return wrapper

    def _map_file(self, original: Function) -> Function:
        def wrapper(filename: str, shared: bool = False, nbytes: int = 0) -> Any:
            if shared or not nbytes or not filename.endswith(_WEIGHT_FILES):
                return original(filename, shared, nbytes)
            with open(filename, "rb") as file:
                pages = mmap.mmap(file.fileno(), nbytes, _UNRESERVED)
            storage = torch.frombuffer(pages, dtype=torch.uint8).untyped_storage()
            self._files[storage.data_ptr()] = storage.data_ptr() + nbytes
            weakref.finalize(pages, self._files.pop, storage.data_ptr(), None)
            return storage

        return wrapper


def _sealing_on_invention(original: Function) -> Function:
    """Seals the guard when the call reads invented values from the GPU.

    Single values do not count, since libraries read some while they load a model.
    """

    def wrapper(tensor: Any, *args: Any, **kwargs: Any) -> Any:
        before = library.count("invented_reads")
        result = original(tensor, *args, **kwargs)
        if tensor.is_cuda and tensor.numel() > 1 and library.count("invented_reads") > before:
            library.seal()
        return result

    return wrapper


def _is_large_on_host(tensor: Any) -> bool:
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter) or tensor.layout != torch.strided:
        return False
    return tensor.is_cpu and tensor.is_floating_point() and tensor.nbytes >= _LEAST_BYTES


def _is_recorded(tensor: Any) -> bool:
    return tensor.requires_grad and torch.is_grad_enabled()


def _on_meta(tensor: Any, kind: Any = None) -> Any:
    options = {"dtype": kind or tensor.dtype, "device": "meta"}
    return torch.empty_strided(tensor.shape, tensor.stride(), **options)
