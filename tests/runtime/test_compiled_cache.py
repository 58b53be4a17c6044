import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest

from reid_pipeline.runtime import cpu
from reid_pipeline.runtime.blueprint import Blueprint

IMAGES = [np.full((8, 8, 3), 2, np.uint8)]


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Loads a tiny converted network anew, and gives its answer."""
    pixels = ops.parameter([1, 8, 8, 3], np.uint8)
    scaled = ops.multiply(ops.convert(pixels, "f32"), np.arange(192, dtype=np.float32).reshape(1, 8, 8, 3))
    ov.save_model(ov.Model([scaled], [pixels]), tmp_path / "float/model.xml", compress_to_fp16=False)
    monkeypatch.setattr(cpu, "_cache_entry", lambda _: tmp_path)
    return lambda: cpu.CpuNetwork(Blueprint("tiny", "", tmp_path, (8, 8)), "fp32").run(IMAGES)[0].sum()


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.9])
def test_a_compiled_network_that_was_cut_short_is_made_again(run, tmp_path, share):
    expected, [blob] = run(), tmp_path.glob("float/*.blob")
    whole = blob.read_bytes()
    blob.unlink()  # The first network may still have it mapped.
    blob.write_bytes(whole[: int(share * len(whole))])
    assert run() == expected and blob.stat().st_size > 0.95 * len(whole)


def test_a_cache_that_cannot_be_written_only_slows_the_start(run, monkeypatch):
    def refuse(_):
        raise PermissionError

    monkeypatch.setattr(cpu, "appearing_whole", refuse)
    assert run() == 2 * sum(range(192))
