"""Read ONNX and OpenVINO IR files, whatever order their input is in."""

from collections.abc import Sequence

from reid_pipeline.core.errors import ReidError
from reid_pipeline.runtime.blueprint import NetworkFile
from reid_pipeline.runtime.openvino_core import core, ov


def read_as_stored(file: NetworkFile) -> ov.Model:
    try:
        model = core().read_model(file.path)
    except RuntimeError as error:
        raise ReidError(f"{file.path} is not a readable ONNX or OpenVINO model") from error
    if len(model.inputs) != 1 or not _layout(model):
        shapes = " and ".join(str(each.get_partial_shape()) for each in model.inputs)
        raise ReidError(f"{file.path} should have one input, a batch of three-colour images, not {shapes}")
    return model


def stated_size(model: ov.Model) -> dict[str, int]:
    """The input's height and width, where they are fixed."""
    sides = dict(zip(_layout(model), model.input().get_partial_shape(), strict=True))
    named = {"height": sides["H"], "width": sides["W"]}
    return {name: side.get_length() for name, side in named.items() if side.is_static}


def read_standardised(file: NetworkFile, size: Sequence[int]) -> ov.Model:
    """A network from one normalised RGB image (1, 3, height, width) to its first output, both in float32."""
    model = read_as_stored(file)
    layout, sides = _layout(model), {"N": 1, "C": 3, "H": size[0], "W": size[1]}
    try:
        model.reshape([sides[axis] for axis in layout])
    except RuntimeError as error:
        raise ReidError(f"{file.path} cannot take one image of {size[1]}x{size[0]} pixels") from error
    steps = ov.preprocess.PrePostProcessor(model)
    steps.input().tensor().set_element_type(ov.Type.f32).set_layout(ov.Layout("NCHW"))
    steps.input().model().set_layout(ov.Layout(layout))
    if file.bgr:
        steps.input().preprocess().reverse_channels()
    steps.output(0).tensor().set_element_type(ov.Type.f32)
    model = steps.build()
    return ov.Model(model.get_results()[:1], model.get_parameters())


def _layout(model: ov.Model) -> str:
    """Empty if the input is no batch of images."""
    shape = model.inputs[0].get_partial_shape()
    if not shape.compatible(ov.PartialShape([-1] * 4)) or shape.rank.is_dynamic:
        return ""
    return "NHWC" if shape[3] == 3 else "NCHW" if shape[1].compatible(ov.Dimension(3)) else ""
