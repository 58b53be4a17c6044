"""An Ultralytics network, cut down to finding people."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from reid_pipeline.core.errors import ReidError
from reid_pipeline.detectors.base import PERSON_LABELS
from reid_pipeline.runtime.environment import restrained


class PersonHead(nn.Module):
    """Gives (N, cells, 5): each cell's distances to the four sides of its box, in strides, and a person logit.

    Cell positions are added outside the network, where bf16 cannot round them.
    """

    def __init__(self, head: nn.Module, person: int) -> None:
        super().__init__()
        self.f, self.i = head.f, head.i  # Ultralytics routes layers by these.
        # End-to-end models have a second pair of branches. The first is the more accurate, if it was kept.
        self.boxes: nn.ModuleList = head.cv2 or head.one2one_cv2  # type: ignore[assignment]
        self.classes: nn.ModuleList = head.cv3 or head.one2one_cv3  # type: ignore[assignment]
        self.sides: nn.Module = head.dfl  # type: ignore[assignment]
        for branch in self.classes:
            last = list(branch.children())[-1]
            assert isinstance(last, nn.Conv2d) and last.bias is not None
            last.weight = nn.Parameter(last.weight[person : person + 1])
            last.bias = nn.Parameter(last.bias[person : person + 1])

    def forward(self, levels: list[Tensor]) -> Tensor:
        boxes, logits = (
            torch.cat([branch(level).flatten(2) for branch, level in zip(branches, levels, strict=True)], 2)
            for branches in (self.boxes, self.classes)
        )
        return torch.cat([self.sides(boxes), logits], 1).transpose(1, 2)


def load_yolo(path: Path) -> tuple[nn.Module, list[int]]:
    """The network, and the strides of its levels."""
    with _own_ultralytics():
        return _load(path)


@contextmanager
def _own_ultralytics() -> Iterator[None]:
    """Ultralytics reads its switches once, so a program that imports it after us must get a fresh copy.

    Its import also patches other libraries and sets up its logger. That is all taken back.
    """
    with restrained(), np.printoptions():
        if "ultralytics" in sys.modules:
            yield
            return
        logger = logging.getLogger("ultralytics")
        patched = Image.open, torch.save, cv2.imread, cv2.imwrite, cv2.imshow
        threads, logging_as = cv2.getNumThreads(), (logger.level, logger.handlers.copy(), logger.propagate)
        trusted = torch.serialization.get_safe_globals()
        try:
            yield
        finally:
            for name in [name for name in sys.modules if name.partition(".")[0] == "ultralytics"]:
                del sys.modules[name]
            Image.open, torch.save, cv2.imread, cv2.imwrite, cv2.imshow = patched
            cv2.setNumThreads(threads)
            torch.serialization.clear_safe_globals()
            torch.serialization.add_safe_globals(trusted)
            level, logger.handlers, logger.propagate = logging_as
            logger.setLevel(level)


def _load(path: Path) -> tuple[nn.Module, list[int]]:
    from ultralytics.nn.modules import Detect
    from ultralytics.nn.tasks import torch_safe_load

    try:
        checkpoint, _ = torch_safe_load(str(path.absolute()), safe_only=True)
        model = (checkpoint.get("ema") or checkpoint["model"]).float().eval()
        head, names = model.model[-1], model.names
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise ReidError(
            f"{path} is not an Ultralytics checkpoint that loads without running its code ({type(error).__name__})"
        ) from error
    people = [index for index, name in dict(names).items() if str(name).lower() in PERSON_LABELS]
    if not isinstance(head, Detect) or not people:
        raise ReidError(f"{path} is not a YOLO detector with a class named 'person'")
    model.model[-1] = PersonHead(head, people[0])
    return model.fuse(verbose=False).requires_grad_(False).eval(), [int(stride) for stride in head.stride]
