"""Folders of pictures as recordings, MOTChallenge sequences among them."""

import io
import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median_low

import av

from reid_pipeline.config.settings import Analysis
from reid_pipeline.core.gaps import Gap, GapCause
from reid_pipeline.core.image_files import IMAGE_SUFFIXES, UnreadableImageError, read_image
from reid_pipeline.core.records import Coverage, Recording, SourceHash
from reid_pipeline.video.container import UnreadableRecording, refuse_huge_frames
from reid_pipeline.video.frame import CropOutsidePicture, Frame, Framing, Scaler
from reid_pipeline.video.hashing import HashedPictures
from reid_pipeline.video.name_times import read_times
from reid_pipeline.video.names import read_names
from reid_pipeline.video.sampling import DEFAULT_FPS, assumed_rate, least_gap_s, misfit, slot, within_window

SEQUENCE_INFO = "seqinfo.ini"
LEAST_IMAGES = 10
_NUMBERED = re.compile(r"(.*?)([0-9]+)([^0-9]*)", re.DOTALL)


def sequences_among(entries: Sequence[Path]) -> list[tuple[Path, ...]]:
    """Pictures whose names differ only in a time, or in a number that mostly goes up by one step."""
    groups = defaultdict(list)
    pictures = [path for path in entries if path.suffix.lower() in IMAGE_SUFFIXES and _NUMBERED.fullmatch(path.stem)]
    timed = [path for path, timing in zip(pictures, read_times(pictures), strict=True) if timing.is_own]
    channels = dict(zip(timed, read_names(timed, timed[0].parent), strict=True)) if timed else {}
    for path in pictures:
        name = channels[path].channel if path in channels else _NUMBERED.sub(r"\1/\3", path.stem)
        groups[name, path.suffix.lower()].append(path)
    return [tuple(images) for images in groups.values() if _is_sequence(images)]


def _is_sequence(images: list[Path]) -> bool:
    if len(images) < (2 if stated_fps(images[0].parent) else LEAST_IMAGES):
        return False
    steps = [after - before for before, after in pairwise(_numbers(images))]
    return bool(_named_offsets_s(images)) or (min(steps) > 0 and steps.count(median_low(steps)) > len(steps) / 2)


def stated_fps(folder: Path) -> float | None:
    """From the seqinfo.ini that MOTChallenge puts beside the folder of pictures."""
    info = folder.parent / SEQUENCE_INFO
    if not info.is_file():
        return None
    with info.open(encoding="utf-8-sig", errors="replace") as file:
        found = re.search(r"(?im)^\s*frameRate\s*=\s*(\d+(?:\.\d+)?)\s*$", file.read(65536))
    return (float(found[1]) or None) if found else None


def _numbers(images: Sequence[Path]) -> list[int]:
    return [int(re.findall("[0-9]+", path.stem)[-1]) for path in images]


def _named_offsets_s(images: Sequence[Path]) -> list[float]:
    """Empty unless every name holds a later time than the one before."""
    if not (first := read_times(images[:1])[0].start):
        return []
    starts = [timing.start for timing in read_times(images)]
    first = starts[0] or first
    offsets = [(start - first).total_seconds() for start in starts if start and start.tzinfo == first.tzinfo]
    return offsets if len(offsets) == len(images) and all(a < b for a, b in pairwise(offsets)) else []


class ImageReader:
    """As `RecordingReader`. Only the pictures that are analysed are decoded."""

    def __init__(self, recording: Recording, analysis: Analysis, stop: threading.Event, hashing: bool = False) -> None:
        self._recording, self._analysis, self._stop = recording, analysis, stop
        self._hashed = HashedPictures(recording.images) if hashing else None
        self.source_hash: SourceHash | None = None
        self.coverage = Coverage(notes=list(recording.notes))
        self._offsets_s = _named_offsets_s(recording.images)
        if self._offsets_s:
            self.period_s = median_low(after - before for before, after in pairwise(self._offsets_s))
            self._numbers = list(range(1, len(recording.images) + 1))
            return
        if not recording.fps:
            self.coverage.notes.append(assumed_rate(DEFAULT_FPS, "a guess"))
        self.period_s = (recording.speed or 1) / (recording.fps or DEFAULT_FPS)
        numbers = _numbers(recording.images)
        step = median_low(after - before for before, after in pairwise(numbers))
        self._numbers = [round((number - numbers[0]) / step) + 1 for number in numbers]
        self._offsets_s = [(number - 1) * self.period_s for number in self._numbers]

    @property
    def length_s(self) -> float:
        return self._offsets_s[-1] + self.period_s

    def __iter__(self) -> Iterator[Frame]:
        coverage, recording = self.coverage, self._recording
        scaler, last_slot = None, -1
        for path, number, offset_s in zip(recording.images, self._numbers, self._offsets_s, strict=True):
            if self._stop.is_set():
                coverage.gaps.append(
                    Gap(coverage.duration_s, self.length_s - coverage.duration_s, GapCause.INTERRUPTED)
                )
                break
            if (hole_s := offset_s - coverage.duration_s) >= least_gap_s(self.period_s):
                coverage.gaps.append(Gap(coverage.duration_s, hole_s, GapCause.NOT_RECORDED))
            coverage.frames, coverage.duration_s = number, offset_s + self.period_s
            this_slot = slot(offset_s, self.period_s, self._analysis.fps)
            if this_slot == last_slot or not recording.from_s - 1e-6 <= offset_s < recording.until_s:
                continue
            try:
                decoded = _decode(path, self._hashed)
            except UnreadableRecording as error:
                self._note_lost(offset_s, f"{path.name}: {error}")
                continue
            try:
                scaler = scaler or Scaler(decoded, 1, self._analysis.detector_size, *Framing.of(recording))
            except CropOutsidePicture as error:
                self.coverage = misfit(error)
                return
            coverage.width, coverage.height, last_slot = scaler.width, scaler.height, this_slot
            yield Frame(number, offset_s, decoded, scaler)
        coverage.gaps = within_window(coverage.gaps, recording, self.length_s)
        if self._hashed and not self._stop.is_set():
            self.source_hash = self._hashed.source_hash()

    def _note_lost(self, offset_s: float, detail: str) -> None:
        """A run of bad pictures is one gap, named after the first."""
        gaps, end_s = self.coverage.gaps, offset_s + self.period_s
        if gaps and gaps[-1].cause is not GapCause.NOT_RECORDED and offset_s - gaps[-1].end_s < self.period_s / 2:
            offset_s, detail = gaps[-1].offset_s, gaps.pop().detail
        gaps.append(Gap(offset_s, end_s - offset_s, GapCause.UNDECODED, detail))


def _decode(path: Path, hashed: HashedPictures | None) -> av.VideoFrame:
    try:
        source = io.BytesIO(hashed.read(path)) if hashed else path
        pixels = read_image(source, ("JPEG", "PNG", "BMP", "WEBP"), refuse_huge_frames)
    except (UnreadableImageError, OSError) as error:
        raise UnreadableRecording(str(error)) from error
    return av.VideoFrame.from_ndarray(pixels, "rgb24")
