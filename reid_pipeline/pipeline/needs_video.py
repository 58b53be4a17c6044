"""The settings of a cameras file that linking cannot apply, and the commands that do."""

import shlex
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from reid_pipeline.config.settings import Analysis, Camera
from reid_pipeline.gallery.store import Store
from reid_pipeline.pipeline.output_folder import FIXED_SETTINGS, READING_SETTINGS
from reid_pipeline.runtime.weights import file_sha256


def changed_reading(old: Camera, new: Camera) -> list[str]:
    changed = [name for name in READING_SETTINGS if getattr(old, name) != getattr(new, name)]
    return [name for name in changed if name != "track" or (old.track or 1) != (new.track or 1)]


def left_to_do(store: Store, cameras_file: Path, wanted: Analysis, needs: Sequence[str]) -> list[str]:
    """One message for each command. `needs` names what a repeated run would apply."""
    own, given = store.site.analysis, wanted.model_dump(exclude_unset=True, exclude_none=True)
    fixed = [name for name in FIXED_SETTINGS if name in given and getattr(own, name) != getattr(wanted, name)]
    fixed += ["detector"] * _is_other_model(store, "detector", wanted.detector)
    if fixed:
        folder = store.folder.resolve()
        free = next(path for n in count(2) if not (path := folder.with_name(f"{folder.name}-{n}")).exists())
        what = "; ".join([*needs, f"analysis: {', '.join(fixed)}"])
        command = run_command(store, cameras_file, wanted, free)
        return [f"Not applied: {what}. That needs the video, and a new run:\n  {command}"]
    messages = []
    if _is_other_model(store, "embedder", wanted.embedder):
        command = shlex.join(["reid-pipeline", "reembed", str(store.folder), "--embedder", str(wanted.embedder)])
        messages.append(f"Not applied: analysis: embedder. The stored crops must be embedded again:\n  {command}")
    if needs:
        command = run_command(store, cameras_file, wanted, store.folder)
        messages.append(f"Not applied: {'; '.join(needs)}. That needs the video:\n  {command}")
    return messages


def run_command(store: Store, cameras_file: Path, wanted: Analysis, out: Path) -> str:
    """With the options that the run had from its command line, and the file lacks."""
    own, words = store.site.analysis, ["reid-pipeline", "run", "--cameras", str(cameras_file), "--out", str(out)]
    for name in ("detector", *FIXED_SETTINGS):
        if name not in wanted.model_fields_set and getattr(own, name) != getattr(wanted, name):
            words += ["--from" if name == "since" else f"--{name.replace('_', '-')}", str(getattr(own, name))]
    return shlex.join(words)


def _is_other_model(store: Store, role: str, wanted: str | None) -> bool:
    record = store.fact("models")[role]
    if not wanted or wanted in (getattr(store.site.analysis, role) or "default", record["name"]):
        return False
    return not Path(wanted).is_file() or file_sha256(Path(wanted)) != record["fingerprint"]
