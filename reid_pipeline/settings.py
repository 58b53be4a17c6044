"""What a user can set: the cameras of a site, and how they are analysed."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from reid_pipeline.config_file import FieldError, Strict, describe
from reid_pipeline.errors import ReidError
from reid_pipeline.runtime.network import Device, Precision

MAX_CAMERAS = 10_000


def _beside_file(path: Path, info: ValidationInfo) -> Path:
    folder = info.context["folder"] if info.context else Path.cwd()
    return folder / path.expanduser()


def _name_or_path(text: str, info: ValidationInfo) -> str:
    path = _beside_file(Path(text), info)
    return str(path) if path.exists() else text


def _date_and_time(value: Any) -> Any:
    # Left to pydantic, "20240905" would be read as seconds since 1970.
    try:
        return datetime.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        raise ValueError(f"write {value!r} as year-month-day hour:minute:second, like 2026-03-14 09:30:00") from None


CameraId = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Model = Annotated[str, BeforeValidator(str), AfterValidator(_name_or_path)]


class Analysis(Strict):
    detector: Model | None = None
    embedder: Model | None = None
    device: Device = "auto"
    precision: Precision = "auto"
    fps: float = Field(default=5, gt=0, le=240)
    """Frames analysed per second of footage."""
    detector_size: int | None = Field(default=None, ge=64, le=4096)
    """The longest side that the detector sees. None follows the frame's size."""
    embed_frames: Literal["chosen", "all"] = "chosen"

    def overridden(self, **options: Any) -> "Analysis":
        given = {name: value for name, value in options.items() if value is not None}
        try:
            return Analysis.model_validate(self.model_dump() | given)
        except ValidationError as error:
            raise ReidError(describe(error)[1]) from error


class Camera(Strict):
    id: CameraId
    source: Annotated[Path, AfterValidator(_beside_file)]
    start: Annotated[datetime, BeforeValidator(_date_and_time)] | None = None
    """The time of the first frame."""


class Site(Strict):
    cameras: list[Camera] = Field(min_length=1, max_length=MAX_CAMERAS)
    timezone: ZoneInfo | None = None
    analysis: Analysis = Analysis()

    @model_validator(mode="after")
    def _check_cameras(self) -> Self:
        seen = set()
        for index, camera in enumerate(self.cameras):
            # Ids become file names, and many disks ignore case.
            if camera.id.casefold() in seen:
                raise FieldError(f"two cameras are called '{camera.id}'", "cameras", index, "id")
            seen.add(camera.id.casefold())
            if camera.start and not camera.start.tzinfo and not self.timezone:
                raise FieldError("needs the site's 'timezone', or an offset such as +01:00", "cameras", index, "start")
        return self
