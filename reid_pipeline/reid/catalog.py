"""The embedders that can be asked for by name."""

from dataclasses import dataclass
from pathlib import Path

from reid_pipeline.core.errors import ReidError
from reid_pipeline.runtime.weights import cached_download, download, file_sha256

DEFAULT, LIGHT = "default", "light"
BUNDLED_WEIGHTS = Path(__file__).parent / "weights" / "agw-r50.safetensors"
LIGHT_WEIGHTS = BUNDLED_WEIGHTS.with_name("agw-r50-light.safetensors")
REPLACED = {
    "640ec224fe0adf146f2dc389a77e9300d61caa1d6e32b98b0c1704d95efd9bfb": DEFAULT,
    "6d9e5adc4c7384a74eff386dbb611588489bf99322fd7c8432e203256aa0a065": DEFAULT,
    "f240f720a1c0e3b3dcf38fc4d996b5ef8f41aa526a512ead1983ea9a2020b36c": LIGHT,
}
"""The SHA-256 of each file that an earlier release bundled, and its name."""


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


@dataclass(frozen=True)
class IntelModel:
    """One of Open Model Zoo's, under Apache-2.0. The SHA-384 sums are its model.yml's, and the figures its own."""

    number: str
    rank1: float
    mean_ap: float
    graph_sha384: str
    weights_sha384: str

    @property
    def url(self) -> str:
        name = f"person-reidentification-retail-{self.number}"
        return f"{OPEN_MODEL_ZOO}/{name}/FP16/{name}.xml"

    def download(self) -> Path:
        graph = download(self.url, self.graph_sha384)
        download(self.url.removesuffix(".xml") + ".bin", self.weights_sha384, graph.with_suffix(".bin"))
        return graph


OPEN_MODEL_ZOO = "https://storage.openvinotoolkit.org/repositories/open_model_zoo/2023.0/models_bin/1"
INTEL = {
    "intel-0277": IntelModel(
        "0277", 96.2, 87.7,
        "554b403108fea776cb54c971c4c8acfaaeaae3884b5945eefbcbad8b9ed3c84f0382cb72c666c02c07129826a668d79e",
        "0466aa71c44a14aa902a609c6500f4bc087cabbfa09c1e5bfb309f0a7e89fcdd9971e0359663e31803e3611bfa4d2353",
    ),
    "intel-0288": IntelModel(
        "0288", 86.1, 58.9,
        "18814c6445b35224987bc44bcbdb47da6c3826e5da0b6aa00a88c06bf71491a8c4f42e1f62424c077cce46e76a41f7a2",
        "0a5ca9d000ce63b078149a3aa3993cd6e92d52fdecf1ff58fbe717481c2043db348938c32fed964846817dc321825a4c",
    ),
}  # fmt: skip
NAMES = (DEFAULT, LIGHT, *INTEL, *DOWNLOADS)


@dataclass(frozen=True)
class Listing:
    name: str
    trained_on: str
    rank1: float
    mean_ap: float
    status: str


def list_models() -> list[Listing]:
    listings = [  # See docs/model-card.md.
        Listing(DEFAULT, "four sites", 94.7, 85.3, "bundled"),
        Listing(LIGHT, "four sites", 90.2, 75.4, "bundled"),
    ]
    for name, intel in INTEL.items():
        place = "downloaded" if cached_download(intel.url) else "download"
        listings.append(Listing(name, "private data", intel.rank1, intel.mean_ap, f"{place}, Apache-2.0"))
    for name, model in DOWNLOADS.items():
        place = "downloaded" if cached_download(model.url) else "download"
        status = f"{place}, untested" if model.sha256 else f"{place}, untested, no checksum"
        listings.append(Listing(name, model.trained_on, model.rank1, model.mean_ap, status))
    return listings


def replaces(name_or_path: str | Path | None, fingerprint: str) -> bool:
    """Whether this means the bundled weights that have taken the place of those with that fingerprint."""
    if not (name := REPLACED.get(fingerprint)):
        return False
    path = resolve_embedder(name)
    return str(name_or_path or DEFAULT) in (name, str(path)) and file_sha256(path) != fingerprint


def resolve_embedder(name_or_path: str | Path | None) -> Path:
    """The file for a name or a path, downloaded if need be. None means the bundled weights."""
    if name_or_path in (None, DEFAULT, LIGHT):
        if not (path := LIGHT_WEIGHTS if name_or_path == LIGHT else BUNDLED_WEIGHTS).is_file():
            raise ReidError(f"the bundled weights are missing from {path}: reinstall, or name an embedder")
        return path
    if isinstance(name_or_path, str) and name_or_path in INTEL:
        return INTEL[name_or_path].download()
    if isinstance(name_or_path, str) and name_or_path in DOWNLOADS:
        return download(DOWNLOADS[name_or_path].url, DOWNLOADS[name_or_path].sha256)
    path = Path(name_or_path).expanduser()
    if not path.is_file():
        raise ReidError(f"the embedder {path} is neither a file nor one of: {', '.join(NAMES)}")
    # An OpenVINO model is two files, and either may be named.
    graph = path.with_suffix(".xml")
    return graph if path.suffix.lower() == ".bin" and graph.is_file() else path
