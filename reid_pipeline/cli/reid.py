"""Commands for Re-ID models: train, evaluate, embed and models."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from reid_pipeline.core.errors import ReidError

app = typer.Typer()
models = typer.Typer(help="List, download and export embedders.", no_args_is_help=True)
app.add_typer(models, name="models")

EmbedderOption = Annotated[str | None, Option(help="A name from `models list`, or a file. Default: the bundled one.")]
DeviceOption = Annotated[str, Option(help="auto, cpu, cuda or mps.")]
PrecisionOption = Annotated[str, Option(help="auto, fp32, fp16, bf16 or int8.")]
InfraredOption = Annotated[bool, Option("--infrared", help="Use a two-stream model's infrared stem.")]
OverwriteOption = Annotated[bool, Option("--overwrite", help="Replace the output file if it exists.")]


@app.command()
def train(
    config: Annotated[Path, Option(help="A recipe, such as configs/agw.yaml.")],
    data: Annotated[list[Path], Option(help="A data set's folder. Give it once for each site.")],
    out: Annotated[Path, Option(help="Where the weights, checkpoint and curves go.")],
    device: Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
) -> None:
    """Train an embedder. The same command resumes a run that was stopped."""
    from reid_pipeline.reid.training import run

    print(run.train(config, data, out, device))


@app.command()
def evaluate(
    root: Annotated[Path, Argument(help="The data set's folder. Only its test files are needed.")],
    dataset: Annotated[str, Option(help="Its layout: see docs/reference/recipes.md.")] = "market1501",
    embedder: EmbedderOption = None,
    split: Annotated[int, Option(help="For data sets with several splits, counted from 0.")] = 0,
    rerank: Annotated[bool, Option("--rerank", help="Apply k-reciprocal re-ranking.")] = False,
    sampling: Annotated[Literal["dense", "single"], Option(help="A tracklet's clips: all, or one.")] = "dense",
    picture: Annotated[Path | None, Option(help="Draw some ranked lists into this .png or .jpg.")] = None,
    overwrite: OverwriteOption = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
) -> None:
    """Score an embedder on a data set: rank-k, mAP and mINP, in percent."""
    from reid_pipeline.reid.evaluation import run

    scores = run.evaluate(
        root,
        dataset,
        embedder,
        split=split,
        rerank=rerank,
        sampling=sampling,
        picture=picture,
        overwrite=overwrite,
        device=device,
        precision=precision,
    )
    if as_json:
        print(json.dumps({name: round(value, 2) for name, value in scores.items()}))
    else:
        print("\n".join(f"{name:<7}{value:6.2f}" for name, value in scores.items()))


@app.command()
def embed(
    images: Annotated[list[Path], Argument(help="Pictures of one person each.")],
    to: Annotated[Path, Option(help="The .npy file to write: one unit vector for each image, in order.")],
    embedder: EmbedderOption = None,
    infrared: InfraredOption = False,
    overwrite: OverwriteOption = False,
    device: DeviceOption = "auto",
    precision: PrecisionOption = "auto",
) -> None:
    """Turn pictures of people into embeddings."""
    import numpy as np

    from reid_pipeline.reid.evaluation.run import embed_images
    from reid_pipeline.reid.outputs import new_file

    with new_file(to, (".npy",), overwrite) as draft:
        np.save(draft, embed_images(images, embedder, infrared=infrared, device=device, precision=precision))


@models.command("list")
def list_names() -> None:
    """Show the embedders that have names. "untested": the real file has not been run through this program.

    The figures are on Market-1501, or on MSMT17 for models trained on that. docs/model-card.md has other sites.
    """
    from reid_pipeline.reid.catalog import list_models

    print(f"{'name':<21}{'trained on':<13}{'rank-1':<8}{'mAP':<6}status")
    for model in list_models():
        print(f"{model.name:<21}{model.trained_on:<13}{model.rank1:<8}{model.mean_ap:<6}{model.status}")


@models.command()
def download(name: Annotated[str, Argument(help="A name from `models list`.")]) -> None:
    """Fetch an embedder into the cache, and print its path."""
    from reid_pipeline.reid.catalog import NAMES, resolve_embedder

    if name not in NAMES:
        raise ReidError(f"'{name}' is not one of: {', '.join(NAMES)}")
    print(resolve_embedder(name))


@models.command()
def export(
    to: Annotated[Path, Option(help="The .onnx or .safetensors file to write.")],
    embedder: Annotated[str, Argument(help="A name from `models list`, or a file.")] = "default",
    infrared: InfraredOption = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Convert an embedder to ONNX or to safetensors."""
    from reid_pipeline.reid.export import export_model

    export_model(embedder, to, infrared=infrared, overwrite=overwrite)
