import pytest
import typer
from typer.core import TyperGroup, TyperOption

import reid_pipeline
from reid_pipeline.cli import app


def single_valued(command, words=()):
    if isinstance(command, TyperGroup):
        return [each for name, own in command.commands.items() for each in single_valued(own, (*words, name))]
    options = (each for each in command.params if isinstance(each, TyperOption))
    return [(words, each.opts[0]) for each in options if not each.is_flag and not each.multiple]


@pytest.mark.slow
def test_no_command_takes_a_single_valued_option_twice(command):
    options = single_valued(typer.main.get_command(app))
    assert {(("export",), "--person"), (("models", "export"), "--to")} <= set(options)
    for words, option in options:
        status, _, errors = command(*words, option, "4", f"{option}=5")
        assert status == 2 and "takes one value" in errors, (words, option)


@pytest.mark.parametrize("rest", [["--to", "--anonymous"], ["--to", ""], ["--camera", "--to=x"]])
def test_an_option_without_its_value_is_refused(command, rest):
    status, _, errors = command("export", "run", "--format", "flow", *rest)
    assert status == 2 and "has no value" in errors


def test_options_that_may_be_repeated_still_can_be(command, tmp_path):
    status, _, errors = command("search", tmp_path, "--person", 1, "--camera", "a", "--camera", "b", "--json", "--json")
    assert status == 1 and "is not a run" in errors


def test_a_name_that_promises_another_format_is_refused(stand_ins, command, two_cameras, tmp_path):
    run = reid_pipeline.run(two_cameras, out=tmp_path / "run").folder
    for name, *words in (
        ("case.pdf", "export", run, "--format", "case", "--person", 1),
        ("walk.gif", "export", run, "--format", "journey", "--person", 1),
        ("people.XLSX", "export", run, "--format", "csv"),
        ("people.csv", "export", run, "--format", "json"),
        ("door.mp4", "export", run, "--format", "video"),
        ("flow.csv", "export", run, "--format", "flow"),
        ("views.png", "check", two_cameras),
        ("cams.json", "init", two_cameras),
    ):
        status, _, errors = command(*words, "--to", tmp_path / name)
        assert status == 1 and f".{name.split('.')[1].lower()} file" in errors and not (tmp_path / name).exists()
    for format, name in [("html", "all.HTM"), ("json", "people"), ("csv", "day.14"), ("mot", "site.north")] * 2:
        assert command("export", run, "--format", format, "--to", tmp_path / name)[0] == 0


def test_an_opencv_without_its_libraries_is_explained(command, monkeypatch):
    def link(*_, **__):
        raise ImportError("libGL.so.1: cannot open shared object file", name="cv2")

    monkeypatch.setattr(reid_pipeline, "link", link)
    status, _, errors = command("link", "run")
    assert status == 1 and "libGL.so.1" in errors and "libgl1" in errors
