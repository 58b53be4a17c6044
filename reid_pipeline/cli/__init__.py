"""The `reid-pipeline` command."""

import atexit
import gc
import logging
import sys
from typing import Annotated

import typer

from reid_pipeline.cli import decide, learn, prepare, reid, review, search, site
from reid_pipeline.cli.strict import StrictGroup
from reid_pipeline.core.errors import ReidError
from reid_pipeline.runtime.environment import restrain_dependencies

OBJECTS_BETWEEN_COLLECTIONS = 20_000

app = typer.Typer(
    cls=StrictGroup,
    help="Follow people across cameras.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(prepare.app)
app.add_typer(site.app)
app.add_typer(search.app)
app.add_typer(review.app)
app.add_typer(decide.app, name="decide")
app.add_typer(learn.app)
app.add_typer(reid.app)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"reid-pipeline {version('reid-pipeline')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


class _ToStderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since progress bars put their own in its place. One write keeps threads' lines apart.
        sys.stderr.write(self.format(record) + "\n")


def main() -> None:
    restrain_dependencies()
    # Searching the libraries' objects for cycles, as they load and again at exit, would add 0.3 s to a command.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    log = logging.getLogger("reid_pipeline")
    log.handlers, log.propagate = [_ToStderr()], False
    log.setLevel(logging.INFO)
    try:
        app(prog_name="reid-pipeline")
    except ReidError as error:
        sys.exit(f"error: {error}")
    except ImportError as error:
        if error.name != "cv2" and "cannot open shared object file" not in str(error):
            raise
        sys.exit(
            f"error: {error}. OpenCV needs the system's graphics libraries: install them (on Debian, libgl1 and "
            "libglib2.0-0), or install reid-pipeline from source on this machine, which then picks the headless OpenCV"
        )
    except OSError as error:
        sys.exit(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
