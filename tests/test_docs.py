"""The docs point only at pages, commands, options, settings and Python names that exist."""

import inspect
import pkgutil
import re
import shlex
from functools import cache
from operator import attrgetter
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt

import reid_pipeline
from reid_pipeline.cli import app
from reid_pipeline.config.settings import Analysis, Camera, Route, Site
from reid_pipeline.config.yaml_file import load_config

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "docs/reference"
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/guides/*.md")), *sorted(REFERENCE.glob("*.md"))]
PAGES = sorted({*MANUAL, *ROOT.glob("docs/*.md"), *ROOT.glob("benchmarks/*.md"), ROOT / "CHANGELOG.md"})
OPTION = r"(?<![\w-])--[a-z][a-z-]*"
OPTIONS_OF_RAY = {"--num-cpus"}


@cache
def tokens(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text())
    return [token for block in blocks for token in (block, *(block.children or ()))]


def inline_code(page):
    return [token.content for token in tokens(page) if token.type == "code_inline"]


def code_blocks(page, language=None):
    blocks = [token for token in tokens(page) if token.type in ("fence", "code_block")]
    return [block.content.replace("\\\n", "") for block in blocks if language in (None, block.info)]


def command_lines(page, language=None):
    return re.findall(r"^reid-pipeline (.*)", "".join(code_blocks(page, language)), re.MULTILINE)


def links(page):
    targets = (token.attrGet("href") or token.attrGet("src") for token in tokens(page))
    return [target for target in targets if target and "://" not in target]


def exists(target, page):
    path, _, anchor = target.partition("#")
    file = page.parent / path if path else page
    if not anchor or not file.exists():
        return file.exists()
    headings = [tokens(file)[at + 1].content for at, token in enumerate(tokens(file)) if token.type == "heading_open"]
    return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def commands_of(group):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from ((f"{name} {inner}", each) for inner, each in commands_of(command))
        else:
            yield name, command


COMMANDS = dict(commands_of(typer.main.get_command(app)))
OPTIONS = {
    name: {option for parameter in command.params for option in parameter.opts if option.startswith("--")}
    for name, command in COMMANDS.items()
}


def command_in(line):
    return next((name for name in COMMANDS if f"{line} ".startswith(f"{name} ")), None)


def test_links_and_anchors_resolve():
    assert [(page.name, target) for page in PAGES for target in links(page) if not exists(target, page)] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert set(ROOT.glob("docs/**/*.md")) - {index} <= {index.parent / target for target in links(index)}


def test_pages_that_source_and_configs_mention_exist():
    patterns = ("reid_pipeline/**/*.py", "reid_pipeline/**/*.html", "configs/*", "scripts/*.py", "benchmarks/*.py")
    text = "\n".join(file.read_text() for pattern in patterns for file in ROOT.glob(pattern))
    mentioned = set(re.findall(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?", text))
    assert mentioned and [target for target in mentioned if not exists(target, ROOT / "README.md")] == []


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_commands_and_options_exist(page):
    for line in command_lines(page, "sh"):
        name = command_in(line)
        assert name, line
        COMMANDS[name].make_context(name, shlex.split(line.removeprefix(name), comments=True))
    of_scripts = re.findall(OPTION, (ROOT / "scripts/check_gpu.py").read_text())
    known = {"--help", "--version", *of_scripts}.union(OPTIONS_OF_RAY, *OPTIONS.values())
    for code in inline_code(page):
        code = code.removeprefix("reid-pipeline ")
        if (name := command_in(code)) or code.startswith("--"):
            assert set(re.findall(OPTION, code)) <= (OPTIONS[name] if name else known), code


def test_the_reference_lists_each_command_with_its_options():
    analysis = {"--from", *(f"--{name.replace('_', '-')}" for name in Analysis.model_fields if name != "since")}
    lines = command_lines(REFERENCE / "commands.md", "text")
    lines = [line.replace("analysis options", " ".join(analysis)) for line in lines]
    assert {command_in(line): set(re.findall(OPTION, line)) for line in lines} == OPTIONS


def test_the_reference_names_every_setting_of_the_cameras_file():
    code = inline_code(REFERENCE / "cameras-file.md") + inline_code(REFERENCE / "commands.md")
    settings = {name for model in (Site, Camera, Route, Analysis) for name in model.model_fields}
    assert settings <= {each.partition(":")[0] for each in code}


def test_the_example_settings_load(tmp_path):
    from reid_pipeline.reid.training.config import TrainingConfig

    def load(text, model):
        (tmp_path / "example.yaml").write_text(text)
        return load_config(tmp_path / "example.yaml", model)

    sites = [block for page in MANUAL for block in code_blocks(page, "yaml") if "cameras:\n" in block]
    assert sites and all(load(block, Site).cameras for block in sites)
    assert all(
        load(block, TrainingConfig).start_from for block in code_blocks(ROOT / "docs/guides/training.md", "yaml")
    )
    shown = load(code_blocks(REFERENCE / "recipes.md", "yaml")[0], TrainingConfig)
    assert shown.model_dump(exclude_unset=True) == TrainingConfig().model_dump(
        exclude={"model": {"colours", "cameras"}}
    )


@pytest.mark.slow
def test_python_names_and_arguments_exist():
    for page in MANUAL:
        for name in re.findall(r"\breid_pipeline(?:\.\w+)+", page.read_text()):
            assert pkgutil.resolve_name(name), name
    reference = REFERENCE / "python.md"
    calls = [found for code in inline_code(reference) if (found := re.fullmatch(r"([\w.]+)\((.*)\)", code))]
    calls = [call for call in calls if not call[1].startswith("results.")]
    for call in calls:
        arguments = set(re.findall(r"\w+", call[2]))
        assert arguments <= set(inspect.signature(attrgetter(call[1])(reid_pipeline)).parameters), call[0]
    assert set(reid_pipeline.__all__) <= {*(call[1].partition(".")[0] for call in calls), "Run", "ReidError"}
