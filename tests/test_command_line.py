import tomllib
from pathlib import Path


def test_version_is_that_of_the_project(command):
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    assert command("--version")[:2] == (0, f"reid-pipeline {project['version']}\n")
