"""What the scripts' command lines share."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Callable
from pathlib import Path

from reid_pipeline.core.errors import ReidError
from reid_pipeline.runtime.environment import restrain_dependencies


def new_parser(description: str | None) -> ArgumentParser:
    return ArgumentParser(description=description, formatter_class=RawDescriptionHelpFormatter)


def add_models(parser: ArgumentParser) -> None:
    parser.add_argument("--detector", default="yolo11n", help="as for `reid-pipeline run`")
    parser.add_argument("--embedder", default="default", help="as for `reid-pipeline run`")


def add_scene_folders(parser: ArgumentParser) -> None:
    parser.add_argument("--scenes", type=Path, required=True, help="a folder of scenes")
    parser.add_argument("--work", type=Path, required=True, help="keeps the footage that is made, up to 1.2 GB")


def count(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


def run_script(main: Callable[[], None]) -> None:
    restrain_dependencies()
    try:
        main()
    except (ReidError, OSError) as error:
        raise SystemExit(f"error: {error}") from None
