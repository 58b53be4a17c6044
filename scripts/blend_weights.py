"""Move fine-tuned weights part of the way back to those that they started from.

This usually restores most of what fine-tuning forgot, and keeps what it gained at other sites.
"""

import argparse

import torch

from reid_pipeline.reid.checkpoints import load_model, save_model
from reid_pipeline.reid.slimming import slim

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("start", "tuned", "out"):
        parser.add_argument(name, help="a .safetensors file")
    parser.add_argument("--tuned-share", type=float, default=0.8)
    parser.add_argument("--height", type=int, default=224, help="of the input, which is half as wide")
    arguments = parser.parse_args()

    start, model = slim(load_model(arguments.start)).state_dict(), load_model(arguments.tuned)
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            tensor.copy_(torch.lerp(start[name], tensor, arguments.tuned_share))
    model.spec = model.spec.model_copy(update={"height": arguments.height, "width": arguments.height // 2})
    save_model(model, arguments.out)
