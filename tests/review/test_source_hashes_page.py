import hashlib
import json

import pytest

import reid_pipeline
from tests.review.test_browser import browser, expect, page  # noqa: F401


@pytest.mark.slow
def test_the_case_report_gives_the_hashes_from_analysis_and_names_a_changed_file(page, serve, run, tmp_path):  # noqa: F811
    door, hall = (tmp_path / f"footage/{name}.mp4" for name in ("door", "hall"))
    hashes = [hashlib.sha256(path.read_bytes()).hexdigest() for path in (door, hall)]
    hall.write_bytes(hall.read_bytes().replace(b"isom", b"iso2", 1))
    page.goto(f"{serve(run).base_url}people/1/report")
    unchanged, changed = page.locator("section.source").all()
    expect(unchanged).to_contain_text(hashes[0])
    expect(unchanged).to_contain_text("Unchanged.")
    expect(changed).to_contain_text(hashes[1])
    expect(changed).to_contain_text(f"Changed since it was analysed: {hashlib.sha256(hall.read_bytes()).hexdigest()}")
    reid_pipeline.export(run, "json", tmp_path / "a.json")
    assert [each["sha256"] for each in json.loads((tmp_path / "a.json").read_text())["recordings"]] == hashes
