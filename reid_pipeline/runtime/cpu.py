"""Run networks with OpenVINO, from conversions kept in the cache folder."""

import hashlib
import json
import logging
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from reid_pipeline.core.records import Floats, Pixels
from reid_pipeline.runtime.blueprint import Blueprint
from reid_pipeline.runtime.environment import core_count
from reid_pipeline.runtime.isolated import call_isolated
from reid_pipeline.runtime.openvino_core import core, ov
from reid_pipeline.runtime.weights import appearing_whole, cache_folder

log = logging.getLogger(__name__)

CONVERSION_VERSION = 4
# Whole images side by side use the cores better than one image spread over them.
MAX_STREAMS = 16
# OpenVINO's bindings set themselves up on first use, and deadlock on the GIL if two threads get there at once.
_first_use = threading.Lock()


@cache
def _streams() -> ThreadPoolExecutor:
    """Shared by all networks, so that together they never ask for more cores than there are."""
    return ThreadPoolExecutor(min(core_count(), MAX_STREAMS), thread_name_prefix="infer")


def has_bf16() -> bool:
    return "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def float_precision(precision: str) -> str:
    """The precision of a network that is not quantised."""
    return "bf16" if precision != "fp32" and has_bf16() else "fp32"


class CpuNetwork:
    device = "cpu"

    def __init__(self, blueprint: Blueprint, precision: str) -> None:
        self._blueprint = blueprint
        self._folder = _cache_entry(blueprint)
        self._lock = threading.Lock()
        self._compiled: dict[tuple[int, ...], ov.CompiledModel] = {}
        self._blobs: list[ov.Tensor] = []
        """The compiled models read their weights from these for as long as they live."""
        self._per_thread = threading.local()
        self.precision = float_precision(precision)
        if blueprint.quantisation and precision in ("auto", "int8"):
            agrees = json.loads((self._prepared(quantised=True).parent / "check.json").read_text())["agrees"]
            if agrees or precision == "int8":
                self.precision = "int8"
        self._model = self._prepared(quantised=self.precision == "int8")

    def run(self, images: Sequence[Pixels]) -> list[Floats]:
        size = self._blueprint.cpu_batch
        batches = [images[start : start + size] for start in range(0, len(images), size)]
        return [output for outputs in _streams().map(self._run_batch, batches) for output in outputs]

    def _run_batch(self, images: Sequence[Pixels]) -> Floats:
        shape = (self._blueprint.cpu_batch, *images[0].shape)
        requests = vars(self._per_thread)
        if str(shape) in requests:
            return _infer(requests[str(shape)], images)
        compiled = self._compile(shape)
        with _first_use:
            requests[str(shape)] = compiled.create_infer_request()
            return _infer(requests[str(shape)], images)

    def _compile(self, shape: tuple[int, ...]) -> ov.CompiledModel:
        options: dict[str, Any] = {
            "NUM_STREAMS": min(core_count(), MAX_STREAMS),
            "INFERENCE_NUM_THREADS": core_count(),
            "INFERENCE_PRECISION_HINT": "bf16" if self.precision == "bf16" else "f32",
            "ENABLE_CPU_PINNING": False,  # The decoders need the same cores.
        }
        # OpenVINO's own cache would read and hash the whole model before it looked for this.
        kept = self._model.with_name(f"{_digest((shape, options))}.blob")
        with self._lock:
            if shape not in self._compiled:
                compiled = self._imported(kept, options)
                if compiled is None:
                    model = core().read_model(self._model)
                    model.reshape(list(shape))
                    compiled = core().compile_model(model, "CPU", options)
                    with suppress(OSError), appearing_whole(kept) as draft:  # The cache may be read-only, or full.
                        draft.write_bytes(compiled.export_model().getbuffer())
                    compiled = self._imported(kept, options) or compiled
                self._compiled[shape] = compiled
            return self._compiled[shape]

    def _imported(self, kept: Path, options: dict[str, Any]) -> ov.CompiledModel | None:
        """None if the file is missing, or was cut short, as by a power cut."""
        try:
            blob = ov.Tensor(np.memmap(kept, np.uint8, "c"), shared_memory=True)
            compiled = core().import_model(blob, "CPU", options)
        except (OSError, ValueError, RuntimeError):
            return None
        self._blobs.append(blob)
        return compiled

    def _prepared(self, quantised: bool) -> Path:
        folder = self._folder / ("int8" if quantised else "float")
        if not folder.is_dir():
            log.info("Preparing %s for this processor. This happens once.", self._blueprint.label)
            call_isolated(partial(_prepare, self._blueprint, self._folder, quantised))
        return folder / "model.xml"


def _infer(request: ov.InferRequest, images: Sequence[Pixels]) -> Floats:
    np.stack(images, out=request.get_input_tensor().data[: len(images)])
    return request.infer()[0][: len(images)]


def _prepare(blueprint: Blueprint, folder: Path, quantised: bool) -> None:
    from reid_pipeline.runtime import conversion

    if not (folder / "float").is_dir():
        with appearing_whole(folder / "float") as draft:
            draft.mkdir()
            ov.save_model(conversion.convert(blueprint), draft / "model.xml", compress_to_fp16=False)
    if quantised:
        with appearing_whole(folder / "int8") as draft:
            draft.mkdir()
            model, agrees = conversion.quantise(core(), folder / "float/model.xml", blueprint)
            (draft / "check.json").write_text(json.dumps({"agrees": agrees}))
            ov.save_model(model, draft / "model.xml", compress_to_fp16=False)


def _cache_entry(blueprint: Blueprint) -> Path:
    # The processor is part of the key because int8 sums can saturate on those without VNNI.
    processor = core().get_property("CPU", "FULL_DEVICE_NAME")
    key = (CONVERSION_VERSION, ov.__version__, processor, blueprint.key, blueprint.size)
    return cache_folder() / "openvino" / _digest(key)


def _digest(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:24]
