"""Commands for Re-ID models."""

import typer

app = typer.Typer()
