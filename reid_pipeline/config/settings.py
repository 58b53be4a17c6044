"""What a user can set: the cameras of a site, and how they are analysed."""

import math
import os
import re
from datetime import datetime, timedelta
from itertools import combinations
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    SecretStr,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from reid_pipeline.config.stream_address import (
    StreamAddress,
    is_stream,
    read_certificates,
    refuse_mistyped_address,
    split_credentials,
)
from reid_pipeline.config.yaml_file import FieldError, Strict, describe
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.times import in_zone, name_regex, parse_limit, parse_time
from reid_pipeline.runtime.devices import Device, Precision

MAX_CAMERAS = 10_000
LEAST_CROP_SIDE = 16


def _beside_file(path: str | Path, info: ValidationInfo) -> Path:
    folder = info.context["folder"] if info.context else Path.cwd()
    return folder / os.path.expanduser(path)  # noqa: PTH111 (Path's would expand ./~ too)


def _file_or_stream(source: Any, info: ValidationInfo) -> Path | str:
    if not isinstance(source, str | Path) or not str(source):
        raise ValueError("should be a file, a folder or a stream's address")
    if is_stream(str(source)):
        return str(source)
    if not (path := _beside_file(source, info)).exists():
        refuse_mistyped_address(str(source))
    return path


def _name_or_path(text: str, info: ValidationInfo) -> str:
    path = _beside_file(text, info)
    return str(path) if path.exists() else text


def _date_and_time(value: Any) -> Any:
    # Left to pydantic, "20240905" would be read as seconds since 1970.
    return parse_time(value) if isinstance(value, str) else value


def _ratio(value: Any) -> Any:
    """As 16:9 or 30000/1001."""
    parts = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?[:/x] ?([1-9][0-9]*)", value) if isinstance(value, str) else None
    return float(parts[1]) / float(parts[2]) if parts else value


def _degrees(value: Any) -> Any:
    # Config files give every value as text, which pydantic does not convert for a Literal.
    typed = re.fullmatch(r"([+-]?[0-9]{1,3})°?", str(value))
    return int(typed[1]) % 360 if typed and int(typed[1]) % 90 == 0 else value


def _edges(value: Any) -> Any:
    """Also as people write a box: 0,0,640,360 or (0, 0, 640, 360)."""
    edges = re.split(r"[,\s]+", value.strip("() ")) if isinstance(value, str) else value
    if isinstance(edges, dict) or (isinstance(edges, list | tuple) and len(edges) != 4):
        raise ValueError("should be [left, top, right, bottom] in pixels, like [0, 360, 640, 720]")
    return edges


def _not_empty(edges: tuple[int, int, int, int]) -> tuple[int, int, int, int]:
    left, top, right, bottom = edges
    if min(left, top) < 0:
        raise ValueError("reaches outside the picture, whose top left corner is 0, 0")
    if min(right - left, bottom - top) < LEAST_CROP_SIDE:
        raise ValueError(
            f"is empty, or less than {LEAST_CROP_SIDE} pixels wide or high: "
            "give the edges [left, top, right, bottom], not a width and a height"
        )
    return edges


def _times(value: Any) -> Any:
    """As 25x."""
    return value.strip("xX\N{MULTIPLICATION SIGN} ") if isinstance(value, str) else value


def _usable_pattern(pattern: str) -> str:
    name_regex(pattern)
    return pattern


CameraId = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Model = Annotated[str, BeforeValidator(str), AfterValidator(_name_or_path)]
Ratio = Annotated[float, BeforeValidator(_ratio)]
Limit = Annotated[datetime | float, BeforeValidator(parse_limit)]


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
    since: Limit | None = None
    until: Limit | None = None
    """Limits on the footage to analyse: clock times, or seconds into each recording."""

    @property
    def limited_by_clock(self) -> bool:
        return isinstance(self.since, datetime) or isinstance(self.until, datetime)

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        since: Any = self.since or 0.0 if isinstance(self.until, float) else self.since
        if since is None or self.until is None:
            return self
        try:
            in_order = since < self.until
        except TypeError:
            raise FieldError(
                "should have the form of the start: an offset, or a time with or without a zone", "until"
            ) from None
        if not in_order:
            raise FieldError("should be later than the start", "until")
        return self

    def overridden(self, **options: Any) -> "Analysis":
        given = {name: value for name, value in options.items() if value is not None}
        try:
            return Analysis.model_validate(self.model_dump() | given)
        except ValidationError as error:
            raise ReidError(describe(error)[1]) from error


Point = tuple[float, float]


class GroundPoint(Strict):
    pixel: Point
    ground: Point
    """On a plan that all cameras share, in any unit."""


class Camera(Strict):
    id: CameraId
    source: Annotated[Path | str, PlainValidator(_file_or_stream), PlainSerializer(str)]
    """A path, or else the address of a live stream, with its credentials taken out."""
    username: str | None = Field(default=None, exclude=True)
    password: SecretStr | None = Field(default=None, exclude=True)
    username_env: str | None = None
    password_env: str | None = None
    """Names of environment variables."""
    certificate: Annotated[Path, AfterValidator(_beside_file)] | None = None
    """A file with the camera's own TLS certificate, or that of the authority that signed it."""
    verify_tls: bool = True
    start: Annotated[datetime, BeforeValidator(_date_and_time)] | None = None
    """The time of the first frame."""
    continuous: bool = False
    """Whether each file begins where the last ended, so that `start` gives the time of all."""
    clock: Literal["name", "metadata", "metadata_end", "none"] = "name"
    """Where times come from if there is no `start`."""
    name_pattern: Annotated[str, Field(max_length=200), AfterValidator(_usable_pattern)] | None = None
    timezone: ZoneInfo | None = None
    """Of this camera's clock, where it differs from the site's."""
    channel: str | None = None
    """Picks this camera's files from a folder that several share."""
    fps: Ratio | None = Field(default=None, ge=0.001, le=1000)
    """The rate of footage that has no timestamps."""
    aspect: Ratio | None = Field(default=None, ge=0.1, le=10)
    """The true width of the whole picture over its height, before `crop` and `rotate`."""
    track: int | None = Field(default=None, ge=1)
    """Which of a file's video tracks is this camera, counted from 1. A cover picture is not counted."""
    rotate: Annotated[Literal[0, 90, 180, 270], BeforeValidator(_degrees)] | None = None
    """Degrees clockwise that turn the picture upright. None has them found in each recording."""
    crop: Annotated[tuple[int, int, int, int], BeforeValidator(_edges), AfterValidator(_not_empty)] | None = None
    """The part of the picture that is this camera: x0, y0, x1, y1 in pixels, before `rotate`."""
    speed: Annotated[Ratio, BeforeValidator(_times)] | None = Field(default=None, ge=0.01, le=100_000)
    """Real seconds for each second of the file, as in a time-lapse."""
    clock_offset_s: float = Field(default=0, ge=-1e9, le=1e9)
    """Added to the camera's clock to get the true time."""
    ignore: list[Annotated[list[Point], Field(min_length=3)]] = Field(default=[])
    """Polygons in pixels. People whose feet stay inside one are left out."""
    ground_points: list[GroundPoint] = Field(default=[])

    @model_validator(mode="before")
    @classmethod
    def _take_out_credentials(cls, values: Any) -> Any:
        if not isinstance(values, dict) or not isinstance(values.get("source"), str):
            return values
        try:
            source, username, password = split_credentials(values["source"].strip())
        except ValueError as error:
            raise FieldError(str(error), "source") from None
        found = {name: value for name, value in (("username", username), ("password", password)) if value is not None}
        for name in ("username", "password"):
            if (name in found) + (values.get(name) is not None) + (values.get(f"{name}_env") is not None) > 1:
                raise FieldError(f"the {name} is given in more than one way", "source")
        return values | found | {"source": source}

    @property
    def is_live(self) -> bool:
        return isinstance(self.source, str)

    def reading_settings(self, stated_fps: float | None = None) -> dict[str, Any]:
        """The fields of a `Recording` that say how this camera's files are decoded."""
        fps = self.fps or stated_fps
        others = {name: getattr(self, name) for name in ("track", "rotate", "crop", "speed")}
        words = [f"fps {fps} aspect {self.aspect}"] if fps or self.aspect else []
        words += [
            f"{name} {value}" for name, value in others.items() if value is not None and (name, value) != ("track", 1)
        ]
        return {"reading": " ".join(words), "fps": fps, "aspect": self.aspect, **others}

    def stream_address(self) -> StreamAddress:
        for setting, name in (("username_env", self.username_env), ("password_env", self.password_env)):
            if name and name not in os.environ:
                # The name is not quoted: it may be the password itself, typed in the wrong place.
                raise ReidError(f"camera '{self.id}': the environment variable that {setting} names is not set")
        username = os.environ[self.username_env] if self.username_env else self.username
        secret = self.password.get_secret_value() if self.password else None
        password = os.environ[self.password_env] if self.password_env else secret
        try:
            certificate = read_certificates(self.certificate) if self.certificate else None
        except ValueError as error:
            raise ReidError(f"camera '{self.id}': certificate: {error}") from error
        return StreamAddress(str(self.source), username, password, certificate, self.verify_tls)

    @model_validator(mode="after")
    def _check_clock(self) -> Self:
        if bool(self.start) + bool(self.name_pattern) + (self.clock != "name") > 1:
            raise FieldError("give only one of 'start', 'name_pattern' and 'clock'", "start" if self.start else "clock")
        if self.continuous and not self.start:
            raise FieldError("needs 'start'", "continuous")
        return self

    @model_validator(mode="after")
    def _check_speed(self) -> Self:
        if self.speed and self.is_live:
            raise FieldError("is for recordings: a live camera's times come from this machine's clock", "speed")
        return self

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if self.certificate and not self.verify_tls:
            raise FieldError("would not be used with 'verify_tls: false': give one of the two", "certificate")
        if self.certificate and not str(self.source).startswith(("rtsps://", "https://")):
            raise FieldError("is for addresses that start with rtsps:// or https://", "certificate")
        return self

    @model_validator(mode="after")
    def _check_ground(self) -> Self:
        if self.ground_points and not all(
            _span_a_plane([getattr(point, side) for point in self.ground_points]) for side in ("pixel", "ground")
        ):
            raise FieldError("needs four points of which no three lie on a line", "ground_points")
        return self


def _span_a_plane(points: list[Point]) -> bool:
    def turn(a: Point, b: Point, c: Point) -> bool:
        area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
        return abs(area) > 1e-3 * math.dist(a, b) * math.dist(a, c)

    return any(all(turn(*three) for three in combinations(four, 3)) for four in combinations(points[:20], 4))


class Route(Strict):
    between: tuple[CameraId, CameraId]
    overlap: bool | None = None
    least_s: float | None = Field(default=None, ge=0)
    usual_s: float | None = Field(default=None, gt=0)
    """From leaving one view to entering the other."""

    @property
    def overlaps(self) -> bool | None:
        return False if self.least_s is not None else self.overlap

    @model_validator(mode="after")
    def _check_times(self) -> Self:
        if self.overlap and (self.least_s is not None or self.usual_s):
            raise FieldError("views that overlap have no travel time", "overlap")
        if self.least_s and self.usual_s and self.usual_s < self.least_s:
            raise FieldError("is less than least_s", "usual_s")
        return self


class Watched(Strict):
    name: CameraId
    photos: list[Annotated[Path, AfterValidator(_beside_file)]] = Field(min_length=1)


def _length_of_time(value: Any) -> Any:
    """A bare number is refused, because guessing its unit could erase a month's work."""
    if isinstance(value, timedelta) or str(value).startswith("P"):
        return value
    if str(value).strip().lower() == "forever":
        return "forever"
    found = re.fullmatch(r"(\d{1,5}) ?(h|hours?|d|days?|w|weeks?)", str(value).strip().lower())
    if not found or not int(found[1]):
        raise ValueError("write a length of time with its unit, like 30 days or 72 hours, or write forever")
    return timedelta(hours=int(found[1]) * {"h": 1, "d": 24, "w": 168}[found[2][0]])


class Site(Strict):
    cameras: list[Camera] = Field(min_length=1, max_length=MAX_CAMERAS)
    timezone: ZoneInfo | None = None
    routes: list[Route] = Field(default=[])
    watch: list[Watched] = Field(default=[], exclude=True)
    retention: Annotated[timedelta | Literal["forever"], BeforeValidator(_length_of_time)] | None = None
    """How long what was seen is kept. Without it, a run keeps the retention that it has."""
    analysis: Analysis = Analysis()

    @model_validator(mode="after")
    def _check_cameras(self) -> Self:
        seen = set()
        for index, camera in enumerate(self.cameras):
            # Ids become file names, and many disks ignore case.
            if camera.id.casefold() in seen:
                raise FieldError(f"two cameras are called '{camera.id}'", "cameras", index, "id")
            seen.add(camera.id.casefold())
            if camera.start and not camera.start.tzinfo:
                place = ("cameras", index, "start")
                if not (zone := camera.timezone or self.timezone):
                    raise FieldError("needs the site's 'timezone', or an offset such as +01:00", *place)
                try:
                    in_zone(camera.start, zone)
                except ValueError as error:
                    raise FieldError(f"{error}: add an offset such as +01:00", *place) from None
        ids, pairs = {camera.id for camera in self.cameras}, set()
        for index, route in enumerate(self.routes):
            if unknown := [name for name in route.between if name not in ids]:
                raise FieldError(f"no camera is called '{unknown[0]}'", "routes", index, "between")
            if len(pair := frozenset(route.between)) < 2 or pair in pairs:
                raise FieldError("should be two cameras that no other route joins", "routes", index, "between")
            pairs.add(pair)
        return self
