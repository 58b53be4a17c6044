"""The embedders that can be asked for by name."""

from dataclasses import dataclass
from pathlib import Path

from reid_pipeline.errors import ReidError
from reid_pipeline.runtime.weights import cached_download, download

DEFAULT, LIGHT = "default", "light"
BUNDLED_WEIGHTS = Path(__file__).parent / "weights" / "agw-r50.safetensors"
LIGHT_WEIGHTS = BUNDLED_WEIGHTS.with_name("agw-r50-light.safetensors")


@dataclass(frozen=True)
class Download:
    """One of FastReID's released models. The figures are its model zoo's, on the set it was trained on."""

    file_name: str
    trained_on: str
    rank1: float
    mean_ap: float
    sha256: str | None = None

    @property
    def url(self) -> str:
        return f"https://github.com/JDAI-CV/fast-reid/releases/download/v0.1.1/{self.file_name}"


# Checksums are as third parties report them; none is known for the MSMT17 files.
DOWNLOADS = {
    "market-agw-r50": Download(
        "market_agw_R50.pth", "Market-1501", 95.3, 88.2,
        "90b8098c063aa88d3b29d4e5ea8d9cb8557b6e084482d46f0c2cc6814dfc1dbd",
    ),
    "market-agw-r50-ibn": Download(
        "market_agw_R50-ibn.pth", "Market-1501", 95.1, 88.7,
        "254823d1d1f803930beb6f1f036634f8b3667bb3a8e0e417f426563915463efb",
    ),
    "market-agw-r101-ibn": Download(
        "market_agw_R101-ibn.pth", "Market-1501", 95.5, 89.5,
        "852395db3984c5dc54d1ff690aa288139e0cd554b91b8bbe588d1ab6727dca8e",
    ),
    "msmt-agw-r50": Download("msmt_agw_R50.pth", "MSMT17", 78.3, 55.6),
    "msmt-agw-r50-ibn": Download("msmt_agw_R50-ibn.pth", "MSMT17", 81.2, 59.7),
    "msmt-agw-r101-ibn": Download("msmt_agw_R101-ibn.pth", "MSMT17", 82.0, 61.4),
}  # fmt: skip
NAMES = (DEFAULT, LIGHT, *DOWNLOADS)


@dataclass(frozen=True)
class Listing:
    name: str
    trained_on: str
    rank1: float
    mean_ap: float
    status: str


def list_models() -> list[Listing]:
    listings = [  # See docs/model-card.md.
        Listing(DEFAULT, "Market-1501", 95.4, 88.1, "bundled"),
        Listing(LIGHT, "Market-1501", 93.7, 84.4, "bundled"),
    ]
    for name, model in DOWNLOADS.items():
        place = "downloaded" if cached_download(model.url) else "download"
        status = f"{place}, untested" if model.sha256 else f"{place}, untested, no checksum"
        listings.append(Listing(name, model.trained_on, model.rank1, model.mean_ap, status))
    return listings


def resolve_embedder(name_or_path: str | Path | None) -> Path:
    """The file for a name or a path, downloaded if need be. None means the bundled weights."""
    if name_or_path in (None, DEFAULT, LIGHT):
        if not (path := LIGHT_WEIGHTS if name_or_path == LIGHT else BUNDLED_WEIGHTS).is_file():
            raise ReidError(f"the bundled weights are missing from {path}: reinstall, or name an embedder")
        return path
    if isinstance(name_or_path, str) and name_or_path in DOWNLOADS:
        return download(DOWNLOADS[name_or_path].url, DOWNLOADS[name_or_path].sha256)
    path = Path(name_or_path).expanduser()
    if not path.is_file():
        raise ReidError(f"the embedder {path} is neither a file nor one of: {', '.join(NAMES)}")
    return path
