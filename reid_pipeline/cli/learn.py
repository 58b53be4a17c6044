"""The commands that turn a run into training data and a better model."""

import typer

app = typer.Typer()
