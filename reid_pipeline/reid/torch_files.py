"""Read the tensors out of PyTorch's pickle files without running any code that they name.

`torch.load(weights_only=True)` refuses the authors' files, which hold whole pickled modules and NumPy scores.
Here every name outside a short list resolves to an inert stand-in, so nothing is imported or called.
"""

import pickle
import tarfile
import warnings
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import torch
from torch import Tensor

from reid_pipeline.core.errors import ReidError, first_line

_WRAPPER_KEYS = ("model", "state_dict", "net")
_TENSOR_BUILDERS = ("_rebuild_tensor", "_rebuild_tensor_v2", "_rebuild_parameter")


class _StandIn(dict):
    """Takes any arguments, items and state, and does nothing with them."""

    dump_patches = False  # PyTorch reads this from a pickled module's class.

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _TensorUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        # New objects each time, because a pickle can set attributes on whatever it is handed.
        if module == "torch._utils" and name in _TENSOR_BUILDERS:
            return partial(getattr(torch._utils, name))
        return type("StandIn", (_StandIn,), {})


def _load_pickle(file: IO[bytes], **options: Any) -> Any:
    return _TensorUnpickler(file, **options).load()


def read_torch_file(path: Path) -> dict[str, Tensor]:
    """The tensors of a state dict or a pickled module, bare or inside a training checkpoint."""
    restricted_pickle = SimpleNamespace(__name__=__name__, Unpickler=_TensorUnpickler, load=_load_pickle)
    try:
        _refuse_formats_that_bypass_the_unpickler(path)
        with warnings.catch_warnings(action="ignore"):  # About the source code of classes that are never loaded.
            stored = torch.load(path, map_location="cpu", pickle_module=restricted_pickle, weights_only=False)
        if isinstance(stored, dict):
            stored = next((stored[key] for key in _WRAPPER_KEYS if key in stored), stored)
        tensors = dict(_named_tensors(stored))
    except Exception as error:  # A damaged pickle can raise anything.
        raise ReidError(f"it is not a safetensors or PyTorch weights file ({first_line(error)})") from error
    return tensors


def _refuse_formats_that_bypass_the_unpickler(path: Path) -> None:
    with path.open("rb") as file:
        is_zip = file.read(4) == b"PK\x03\x04"
    if is_zip and "constants.pkl" in torch._C.PyTorchFileReader(str(path)).get_all_records():  # type: ignore[attr-defined]
        raise ValueError("TorchScript archives hold code")
    if not is_zip and tarfile.is_tarfile(path):
        raise ValueError("it is a tar archive")


def _named_tensors(node: Any, name: str = "") -> Iterator[tuple[str, Tensor]]:
    if isinstance(node, Tensor):
        yield name, node.detach()
    elif isinstance(node, _StandIn) and not node:
        state = getattr(node, "state", None)
        for group in ("_parameters", "_buffers", "_modules") if isinstance(state, dict) else ():
            yield from _named_tensors(state.get(group), name)  # type: ignore[union-attr]
    elif isinstance(node, Mapping):
        for key, child in node.items():
            yield from _named_tensors(child, f"{name}.{key}" if name else str(key))
