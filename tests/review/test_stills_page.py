"""Figures that never move, in the review page and the report."""

import pytest

from tests.gallery.test_stills import POSTER, film, run
from tests.review.test_browser import browser, expect, page  # noqa: F401


@pytest.mark.slow
def test_a_poster_is_reached_by_mouse_and_by_keyboard(page, serve, stand_ins, tmp_path):  # noqa: F811
    run(tmp_path, **{"<b>door": film(5, POSTER, (1, lambda t: 25 * t))})
    page.goto(str(serve(tmp_path / "run").base_url))
    expect(page.locator("h1")).to_have_text("1 person")
    link = page.get_by_role("link", name="1 figure that never moves is not counted")
    link.click()
    expect(page.locator("[data-card]")).to_contain_text("<b>door")
    assert page.locator("[data-card] img").first.evaluate("image => image.naturalWidth") > 20
    page.go_back()
    link.press("Enter")
    expect(page.locator("h1")).to_have_text("1 figure that never moves")
    page.wait_for_load_state()
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.locator("aside")).to_contain_text("A figure that never moves")

    page.goto("about:blank")
    page.set_content((tmp_path / "run/report.html").read_text())
    page.get_by_role("link", name="figure that never moves, not counted").click()
    expect(page.locator("#stills + section figure")).to_be_in_viewport()
