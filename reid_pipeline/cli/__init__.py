"""The `reid-pipeline` command."""

import sys

import typer

from reid_pipeline.cli import reid
from reid_pipeline.errors import ReidError

app = typer.Typer(help="Follow people across cameras.", no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(reid.app)


def main() -> None:
    try:
        app(prog_name="reid-pipeline")
    except ReidError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
