"""Progress bars, counted in seconds of footage."""

from collections.abc import Sequence
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn

from reid_pipeline.core.records import Recording
from reid_pipeline.pipeline.observe import Observed
from reid_pipeline.video.container import UnreadableRecording, claimed_duration_s, open_recording


def progress_display(shown: bool) -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        disable=not shown,
        refresh_per_second=4,
    )


class ProgressBars:
    """One bar for the whole run, and one for each recording that is being read."""

    def __init__(self, recordings: Sequence[Recording], shown: bool) -> None:
        self._bars = progress_display(shown)
        self._length_s = {recording: _claimed_length_s(recording) if shown else 1.0 for recording in recordings}
        self._read_s = dict.fromkeys(recordings, 0.0)
        self._all = self._bars.add_task("All footage", total=sum(self._length_s.values()))
        self._reading: dict[Recording, TaskID] = {}

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self._bars.stop()

    def update(self, news: Observed) -> None:
        recording, length_s = news.recording, self._length_s[news.recording]
        if recording not in self._reading:
            self._reading[recording] = self._bars.add_task(f"  {recording.name}", total=length_s)
        read_s = length_s if news.last and not news.interrupted else min(news.offset_s, length_s)
        step_s = max(read_s - self._read_s[recording], 0)
        self._read_s[recording] += step_s
        for bar in (self._all, self._reading[recording]):
            self._bars.advance(bar, step_s)
        if news.last:
            self._bars.remove_task(self._reading.pop(recording))


def _claimed_length_s(recording: Recording) -> float:
    try:
        with open_recording(recording.path, recording.track) as container:
            return (claimed_duration_s(container, recording.track) or 1.0) * (recording.speed or 1)
    except UnreadableRecording:
        return 1.0
