"""Turn a network into an OpenVINO model that takes RGB bytes, and quantise it."""

from pathlib import Path

from reid_pipeline.core.errors import ReidError, first_line
from reid_pipeline.runtime.blueprint import Blueprint, NetworkFile
from reid_pipeline.runtime.network_files import read_standardised
from reid_pipeline.runtime.openvino_core import ov


def convert(blueprint: Blueprint) -> ov.Model:
    if isinstance(blueprint.source, NetworkFile):
        model = read_standardised(blueprint.source, blueprint.size)
    else:
        import torch

        shape = [-1 if blueprint.cpu_batch > 1 else 1, 3, *((-1, -1) if blueprint.any_size else blueprint.size)]
        module, example = blueprint.source(), torch.zeros(blueprint.cpu_batch, 3, *blueprint.size)
        try:
            with torch.no_grad():
                model = ov.convert_model(module, example_input=example, input=[shape])
        except Exception as error:
            raise ReidError(f"OpenVINO cannot convert {blueprint.label}: {first_line(error)}") from error
    steps = ov.preprocess.PrePostProcessor(model)
    steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
    steps.input().model().set_layout(ov.Layout("NCHW"))
    pixels = steps.input().preprocess().convert_element_type(ov.Type.f32)
    pixels.mean([255 * mean for mean in blueprint.mean]).scale([255 * std for std in blueprint.std])
    steps.output(0).tensor().set_element_type(ov.Type.f32)
    return steps.build()


def quantise(core: ov.Core, source: Path, blueprint: Blueprint) -> tuple[ov.Model, bool]:
    """The int8 model, and whether it agrees with the float one on samples that it was not calibrated on."""
    import nncf

    model, plan = core.read_model(source), blueprint.quantisation
    assert plan is not None
    samples = [image[None] for image in plan.samples(0)]
    quantised = nncf.quantize(
        model,
        nncf.Dataset(samples),
        subset_size=len(samples),
        preset=nncf.QuantizationPreset.MIXED,
        ignored_scope=nncf.IgnoredScope(patterns=list(plan.float_layers), validate=False),
    )
    if plan.agrees is None:
        return quantised, False
    held_out = plan.samples(1)[:24]
    outputs = []
    for candidate in (model, quantised):
        compiled = core.compile_model(candidate, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        outputs.append([compiled([image[None]])[0][0] for image in held_out])
    return quantised, plan.agrees(*outputs)
