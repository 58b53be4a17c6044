#!/usr/bin/env bash
# Write constraints.txt from pyproject.toml. It needs uv. Versions stay as they are, unless you pass --upgrade.
set -euo pipefail
cd "$(dirname "$0")/.."
# The project's own dependencies hold only one of the two kinds of OpenCV, and both need a version.
python3 - <<'END' | uv pip compile --quiet pyproject.toml - --extra dev --universal --python-version 3.11 \
  --no-annotate --custom-compile-command scripts/write_constraints.sh --output-file constraints.txt "$@"
import tomllib
with open("pyproject.toml", "rb") as file:
    lists = tomllib.load(file)["tool"]["hatch"]["metadata"]["hooks"]["custom"]
print(*lists["with-graphics"], *lists["without-graphics"], sep="\n")
END
