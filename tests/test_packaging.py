import runpy
import sys
import tomllib
import types
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
LISTS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["metadata"]["hooks"]["custom"]


def test_every_dependency_is_bounded_and_has_a_tested_version_within_its_bounds():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = [Requirement(line) for line in lines if line[:1].isalpha()]
    for wanted in (Requirement(each) for listed in LISTS.values() for each in listed):
        versions = [str(pin.specifier)[2:] for pin in pins if pin.name == canonicalize_name(wanted.name)]
        assert versions and all(version in wanted.specifier for version in versions), wanted
        assert wanted.name in ("certifi", "tzdata") or any(each.operator == "<" for each in wanted.specifier), wanted


@pytest.mark.parametrize(("library", "kind"), [("libc.so.6", "with-graphics"), ("libabsent.so", "without-graphics")])
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux machines can lack the graphics libraries")
def test_the_build_takes_the_plain_packages_wherever_they_can_be_imported(monkeypatch, library, kind):
    interface = types.SimpleNamespace(MetadataHookInterface=type("Hook", (), {"config": LISTS}))
    monkeypatch.setitem(sys.modules, "hatchling.metadata.plugin.interface", interface)
    hook = runpy.run_path(ROOT / "hatch_build.py")["Dependencies"]
    hook.update.__globals__["GRAPHICS_LIBRARIES"] = [library]
    hook().update(metadata := {})
    assert metadata["dependencies"] == LISTS["dependencies"] + LISTS[kind]
