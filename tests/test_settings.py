import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reid_pipeline import ReidError
from reid_pipeline.config.settings import Site
from reid_pipeline.config.yaml_file import MAX_BYTES, load_config

CLEAN = "timezone: Europe/Zurich\ncameras:\n  - id: Cour arrière\n    source: a.mp4\n    start: 2026-03-14 09:30:00\n"


def load(folder, text, encoding="utf-8"):
    (folder / "cams.yaml").write_bytes(text.encode(encoding))
    return load_config(folder / "cams.yaml", Site)


def test_paths_are_relative_to_the_file(tmp_path):
    assert load(tmp_path, CLEAN).cameras[0].source == tmp_path / "a.mp4"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_files_give_the_same_site(tmp_path, encoding):
    assert load(tmp_path, CLEAN.replace("\n", "\r\n"), encoding) == load(tmp_path, CLEAN)


@pytest.mark.parametrize("name", ["no", "0123", "12:30:00", "1.10", "1e3", "null"])
def test_yaml_does_not_retype_a_name(tmp_path, name):
    assert load(tmp_path, f"cameras:\n- id: {name}\n  source: a\n").cameras[0].id == name


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("source", "sorce"), "line 4: sorce: unknown setting .did you mean 'source'"),
        (CLEAN + "    source: b.mp4\n", "line 6: 'source' is given twice"),
        (CLEAN + "analysis:\n  fps: fast\n", "line 7: fps: should be a valid number"),
        (CLEAN.replace("Zurich", "Zurick"), "line 1: timezone"),
        (CLEAN.replace("timezone: Europe/Zurich\n", ""), "line 4: start: needs the site's 'timezone'"),
        (CLEAN.replace("2026-03-14", "03/04/2026"), "line 5: start"),
        (CLEAN + "  - {id: COUR ARRIÈRE, source: b}\n", "line 6: id: two cameras"),
        ("cameras:\n\t- id: a\n", "line 2: not valid YAML: use plain spaces"),
        ("cameras:\n  - id: a\n", "line 2: source: is required"),
        (CLEAN + "routes:\n- between: [Cour arrière, hal]\n", "line 7: between: no camera is called 'hal'"),
        (CLEAN + "    ground_points: [{pixel: [0, 0], ground: [0, 0]}]\n", "line 6: ground_points: needs four"),
        (CLEAN.replace("2026-03-14 09:30:00", "12:30:00"), "line 5: start: write '12:30:00' as"),
        (CLEAN.replace("03-14 09", "10-25 02"), "line 5: start: .* occurred twice"),
        (CLEAN.replace("03-14 09", "03-29 02"), "line 5: start: .* did not occur"),
        (CLEAN.replace("Cour arrière", "Cam #2"), "line 3: ' #' would cut"),
        (CLEAN + "    name_pattern: '%Y%m'\n", "line 6: name_pattern: needs the year"),
        (CLEAN + "analysis: {since: 5m, until: 60}\n", "line 6: until: should be later"),
        (CLEAN + "analysis: {since: 5m, until: 2026-03-14}\n", "line 6: until: should have the form"),
        ("cameras: [" + "a," * 10_001 + "]", "at most 10000"),
        ("", "is empty"),
        ("#" * (MAX_BYTES + 1), "larger than the limit"),
        ("a: " + "[" * 5000, "nested deeper"),
        ("a: &a [*a]", "nested deeper"),
    ],
    ids=range(23),
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(ReidError, match=message) as raised:
        load(tmp_path, text)
    assert "\n" not in str(raised.value)


@given(st.text(st.characters(max_codepoint=0xFFFF, exclude_categories=["Cs", "Cc", "Z"]), min_size=1, max_size=30))
def test_any_quoted_name_survives(tmp_path_factory, name):
    text = f"cameras:\n- id: {json.dumps(name)}\n  source: a\n"
    assert load(tmp_path_factory.getbasetemp(), text).cameras[0].id == name


@given(st.integers(0, len(CLEAN)), st.integers(0, 8), st.text(":-[]{}#&*!|>'\"\n\t ab0", max_size=4))
def test_a_slip_gives_a_site_or_a_message(tmp_path_factory, at, removed, typed):
    try:
        assert load(tmp_path_factory.getbasetemp(), CLEAN[:at] + typed + CLEAN[at + removed :]).cameras
    except ReidError as error:
        assert "cams.yaml" in str(error)


LIVE = "cameras:\n- id: a\n  source: rtsp://camera.invalid/1\n  password: "


@pytest.mark.parametrize("typed", ["0123", "null", "a#b", "'abc #def'  # a comment"])
def test_a_password_is_read_as_typed(tmp_path, typed):
    password = load(tmp_path, f"{LIVE}{typed}\n").cameras[0].password.get_secret_value()
    assert password == (typed.split("'")[1] if "'" in typed else typed)


@pytest.mark.parametrize(
    "text",
    [LIVE + typed for typed in ("abc #zq9", "abc  # zq9", "#zq9", "!zq9", "&zq9", "*zq9", "@zq9", "[zq9]", "zq9: x")]
    + ["cameras:\n- {id: a, source: b, password: abc,zq9}", "cameras:\n- {id: a, source: b, password:zq9}"],
)
def test_a_password_that_yaml_would_change_is_refused_and_not_quoted(tmp_path, text):
    with pytest.raises(ReidError, match=r"line [24]") as raised:
        load(tmp_path, text)
    assert "zq9" not in str(raised.value)
