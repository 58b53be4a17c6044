"""Run an ONNX or OpenVINO network with PyTorch, since OpenVINO has no support for NVIDIA's or Apple's GPUs."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reid_pipeline.core.errors import ReidError
from reid_pipeline.runtime.openvino_core import ov, passes

Operation = Callable[..., Tensor | Sequence[Tensor]]


class UnsupportedOperation(ReidError):
    pass


class TorchGraph(nn.Module):
    """Of a model that is fixed at one image. All its shapes are then known, and `vmap` makes it take a batch."""

    def __init__(self, model: ov.Model) -> None:
        super().__init__()
        folding = passes.Manager()
        folding.register_pass(passes.ConstantFolding())
        folding.run_passes(model)
        self._shapes: dict[str, list[int]] = {}
        self._steps: list[tuple[Operation, list[str], list[str]]] = []
        for node in model.get_ordered_ops():
            if node.get_type_name() == "Constant":
                # Stored flat, since PyTorch cannot move five-dimensional weights to a channels-last layout.
                self.register_buffer(name := _name(node.output(0)), torch.tensor(node.get_data()).flatten())
                self._shapes[name] = list(node.get_output_shape(0))
            elif node.get_type_name() not in ("Parameter", "Result"):
                inputs, outputs = map(_name, node.input_values()), map(_name, node.outputs())
                self._steps.append((_operation(node), list(inputs), list(outputs)))
        self._input, self._output = _name(model.input()), _name(model.get_results()[0].input_value(0))
        self._last_use = {name: step for step, (_, inputs, _) in enumerate(self._steps) for name in inputs}

    def forward(self, images: Tensor) -> Tensor:
        return torch.vmap(self._one)(images[:, None])[:, 0]

    def _one(self, image: Tensor) -> Tensor:
        values = {name: flat.view(self._shapes[name]) for name, flat in self.named_buffers()} | {self._input: image}
        for step, (operation, inputs, outputs) in enumerate(self._steps):
            found = operation(*(values[name] for name in inputs))
            values.update(zip(outputs, [found] if isinstance(found, Tensor) else found, strict=False))
            for name in {name for name in inputs if self._last_use[name] == step} - {self._output}:
                del values[name]
        return values[self._output]


def _name(output: ov.Output) -> str:
    return f"value_{output.get_node().get_instance_id()}_{output.get_index()}"


_PLAIN: dict[str, Operation] = {
    "Add": torch.add,
    "Subtract": torch.sub,
    "Multiply": torch.mul,
    "Divide": torch.div,
    "Maximum": torch.maximum,
    "Minimum": torch.minimum,
    "Power": lambda x, power: x.float() ** power,
    "Sqrt": torch.sqrt,
    "Exp": torch.exp,
    "Erf": torch.erf,
    "Tanh": torch.tanh,
    "Relu": torch.relu,
    "Sigmoid": torch.sigmoid,
    "HSwish": F.hardswish,
    "HSigmoid": F.hardsigmoid,
    "PRelu": lambda x, slope: torch.where(x > 0, x, x * (_per_channel(slope, x) if slope.ndim == 1 else slope)),
}


def _per_channel(values: Tensor, like: Tensor) -> Tensor:
    return values.view(-1, *[1] * (like.ndim - 2))


def _operation(node: ov.Node) -> Operation:
    """Arguments that say how, such as axes, are read now: reading them from a GPU would stall it."""
    kind, given = node.get_type_name(), node.get_attributes()

    def constant(index: int) -> Any:
        source = node.input_value(index).get_node()
        if source.get_type_name() != "Constant":
            raise UnsupportedOperation(f"a {kind} whose arguments are computed")
        return source.get_data().ravel().tolist()

    def window(**more: Any) -> dict[str, Any]:
        if given["pads_begin"] != given["pads_end"] or len(given["strides"]) != 2:
            raise UnsupportedOperation(f"a {kind} that is not over images with even padding")
        return {"stride": given["strides"], "padding": given["pads_begin"], **more}

    if node.get_output_partial_shape(0).is_dynamic:
        raise UnsupportedOperation(f"a {kind} whose size depends on the picture")
    match kind:
        case _ if kind in _PLAIN:
            return _PLAIN[kind]
        case "Convert" if node.get_output_element_type(0).is_real():
            return lambda x: x.float()
        case "Reshape" | "Squeeze" | "Unsqueeze":
            shape = list(node.get_output_shape(0))
            return lambda x, *_: x.reshape(shape)
        case "Convolution" | "GroupConvolution":
            groups = node.get_input_shape(1)[0] if kind == "GroupConvolution" else 1
            options = window(dilation=given["dilations"], groups=groups)
            return lambda x, weight: F.conv2d(x, weight.flatten(0, -4), **options)
        case "MaxPool" | "AvgPool" if set(given.get("dilations", [])) <= {1}:
            options = window(kernel_size=given["kernel"], ceil_mode=given["rounding_type"] != "floor")
            if kind == "MaxPool":
                return lambda x: F.max_pool2d(x, **options)
            return lambda x: F.avg_pool2d(x, **options, count_include_pad=not given["exclude-pad"])
        case "ReduceMean" | "ReduceSum" | "ReduceMax" | "ReduceL2":
            reductions: dict[str, Any] = {"Mean": torch.mean, "Sum": torch.sum, "Max": torch.amax, "L2": torch.norm}
            reduce, axes = reductions[kind.removeprefix("Reduce")], constant(1)
            return lambda x, _: reduce(x.float(), dim=axes, keepdim=given["keep_dims"])
        case "MVN" if given.get("eps_mode", "").lower() == "inside_sqrt" and given["normalize_variance"]:
            axes = constant(1)
            return lambda x, _: _standardise(x, axes, given["eps"])
        case "BatchNormInference" if node.get_type_info().version_id != "opset1":
            return lambda x, *statistics: _batch_norm(x, statistics, given["epsilon"])
        case "MatMul":
            return lambda a, b: (a.mT if given["transpose_a"] else a) @ (b.mT if given["transpose_b"] else b)
        case "Softmax":
            return lambda x: x.softmax(given["axis"])
        case "Clamp":
            return lambda x: x.clamp(given["min"], given["max"])
        case "Concat":
            return lambda *parts: torch.cat(parts, given["axis"])
        case "Transpose":
            order = constant(1)
            return lambda x, _: x.permute(order)
        case "Split" | "VariadicSplit":
            [axis] = constant(1)
            sizes = [output.get_shape()[axis] for output in node.outputs()]
            return lambda x, *_: x.split(sizes, axis)
        case "Gather" if not given.get("batch_dims"):
            axis = constant(2)[0] % len(node.get_input_shape(0))
            return lambda x, chosen, _: x[(*[slice(None)] * axis, chosen.long())]
    raise UnsupportedOperation(f"the operation {kind}")


def _standardise(x: Tensor, axes: list[int], epsilon: float) -> Tensor:
    variance, mean = torch.var_mean(x.float(), axes, correction=0, keepdim=True)
    return (x - mean) * (variance + epsilon).rsqrt()


def _batch_norm(x: Tensor, statistics: Sequence[Tensor], epsilon: float) -> Tensor:
    scale, shift, mean, variance = (_per_channel(each, x) for each in statistics)
    return (x - mean) * (scale * (variance + epsilon).rsqrt()) + shift
