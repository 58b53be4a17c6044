"""Run networks with OpenVINO, from conversions kept in the cache folder."""

import hashlib
import json
import logging
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov

from reid_pipeline.records import Floats, Pixels
from reid_pipeline.runtime.environment import core_count
from reid_pipeline.runtime.network import Blueprint, settle_float_precision
from reid_pipeline.runtime.weights import appearing_whole, cache_folder

log = logging.getLogger(__name__)

CONVERSION_VERSION = 4
# Whole images side by side use the cores better than one image spread over them.
MAX_STREAMS = 16


@cache
def core() -> ov.Core:
    """The only one. Each installs a signal stack, and if two are freed out of order, Ctrl-C crashes the process."""
    return ov.Core()


@cache
def _streams() -> ThreadPoolExecutor:
    """Shared by all networks, so that together they never ask for more cores than there are."""
    return ThreadPoolExecutor(min(core_count(), MAX_STREAMS), thread_name_prefix="infer")


def has_bf16() -> bool:
    return "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


class CpuNetwork:
    def __init__(self, blueprint: Blueprint, precision: str) -> None:
        self._blueprint = blueprint
        self._folder = _cache_entry(blueprint)
        self._lock = threading.Lock()
        self._compiled: dict[tuple[int, ...], ov.CompiledModel] = {}
        self._per_thread = threading.local()
        self.precision = settle_float_precision("cpu", precision)
        if blueprint.quantisation and precision in ("auto", "int8"):
            agrees = json.loads((self._converted("int8").parent / "check.json").read_text())["agrees"]
            if agrees or precision == "int8":
                self.precision = "int8"
        self._model = self._converted("int8" if self.precision == "int8" else "float")

    def run(self, images: Sequence[Pixels]) -> list[Floats]:
        size = self._blueprint.cpu_batch
        batches = [images[start : start + size] for start in range(0, len(images), size)]
        return [output for outputs in _streams().map(self._run_batch, batches) for output in outputs]

    def _run_batch(self, images: Sequence[Pixels]) -> Floats:
        shape = (self._blueprint.cpu_batch, *images[0].shape)
        requests = vars(self._per_thread)
        if str(shape) not in requests:
            requests[str(shape)] = self._compile(shape).create_infer_request()
        request = requests[str(shape)]
        np.stack(images, out=request.get_input_tensor().data[: len(images)])
        return request.infer()[0][: len(images)]

    def _compile(self, shape: tuple[int, ...]) -> ov.CompiledModel:
        options: dict[str, Any] = {
            "NUM_STREAMS": min(core_count(), MAX_STREAMS),
            "INFERENCE_NUM_THREADS": core_count(),
            "INFERENCE_PRECISION_HINT": "bf16" if self.precision == "bf16" else "f32",
            "ENABLE_CPU_PINNING": False,  # The decoders need the same cores.
            "CACHE_DIR": str(self._model.parent / "compiled"),
        }
        with self._lock:
            if shape not in self._compiled:
                model = core().read_model(self._model)
                model.reshape(list(shape))
                self._compiled[shape] = core().compile_model(model, "CPU", options)
            return self._compiled[shape]

    def _converted(self, kind: str) -> Path:
        folder = self._folder / kind
        if not folder.is_dir():
            from reid_pipeline.runtime import conversion

            source = self._converted("float") if kind == "int8" else None
            log.info("Preparing %s for this processor (%s). This happens once.", self._blueprint.label, kind)
            with appearing_whole(folder) as draft:
                draft.mkdir()
                if source is None:
                    model = conversion.convert(core(), self._blueprint)
                else:
                    model, agrees = conversion.quantise(core(), source, self._blueprint)
                    (draft / "check.json").write_text(json.dumps({"agrees": agrees}))
                ov.save_model(model, draft / "model.xml", compress_to_fp16=False)
        return folder / "model.xml"


def _cache_entry(blueprint: Blueprint) -> Path:
    # The processor is part of the key because int8 sums can saturate on those without VNNI.
    processor = core().get_property("CPU", "FULL_DEVICE_NAME")
    key = repr((CONVERSION_VERSION, ov.__version__, processor, blueprint.key, blueprint.size))
    return cache_folder() / "openvino" / hashlib.sha256(key.encode()).hexdigest()[:24]
