"""What `check` found, as lines of text and as one page with snapshots."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from PIL import Image

from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import Pixels
from reid_pipeline.reports.html import clock, length_of_time, write_page
from reid_pipeline.reports.pictures import jpeg_of
from reid_pipeline.runtime.weights import appearing_whole

SNAPSHOT_SIDE = 960
_MARK = b'<meta name="generator" content="reid-pipeline check">'


@dataclass
class Checked:
    camera: str
    source: str
    recordings: int | None = None
    """None for a live camera."""
    duration_s: float = 0.0
    """As far as the headers state it."""
    size: tuple[int, int] | None = None
    fps: float | None = None
    start: datetime | None = None
    clock: str | None = None
    """Where the time comes from."""
    snapshot: bytes | None = field(default=None, repr=False)
    """A JPEG."""
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def facts(self) -> dict[str, str]:
        facts = {"Source": self.source}
        if self.recordings:
            length = length_of_time(self.duration_s) if self.duration_s else "length unknown"
            facts["Footage"] = f"{self.recordings:,} recording{'s' * (self.recordings > 1)}, {length}"
        if self.size:
            rate = f"{self.fps:.4g} frames a second" if self.fps else "rate not stated"
            facts["Picture"] = f"{self.size[0]}x{self.size[1]}, {rate}"
        facts["Clock"] = f"{clock(self.start)}, from {self.clock}" if self.start else self.clock or "unknown"
        return facts


def snapshot(pixels: Pixels) -> bytes:
    image = Image.fromarray(pixels)
    image.thumbnail((SNAPSHOT_SIDE, SNAPSHOT_SIDE))
    return jpeg_of(image)


def refuse_overwriting(path: Path) -> None:
    if path.exists():
        with path.open("rb") as file:
            if _MARK not in file.read(1000):
                raise ReidError(f"{path} exists and is not the page of an earlier check: name another with --to")


def write_check_page(checked: list[Checked], title: str, path: Path) -> None:
    with appearing_whole(path) as draft:
        write_page("check.html", draft, title=title, cameras=checked)
