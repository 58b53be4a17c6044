"""The page, used as an analyst would."""

import io
import os
import re
import shutil
from itertools import islice

import av
import pytest

import reid_pipeline
from reid_pipeline.gallery.live_pictures import picture_path, publishing
from tests.gallery.made_up import stored_as
from tests.review.sites import CAMERAS, add_live_cameras, photo, strangers
from tests.staging import walk, write_video

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
PATIENCE_MS = 60_000


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """Fails a test whose pages raise an error, open an alert, or ask another server for anything."""
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_MS)
        faults = []
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        context.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        context.on(
            "request", lambda asked: asked.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(asked)
        )
        yield context.new_page()
        assert not faults


def press(page, key):
    """A key that leads to another page, or to this one anew."""
    with page.expect_event("load"):
        page.keyboard.press(key)


def from_photo_to_case_report(page, address, picture):
    """Gives the report's text and the number of clicks."""
    clicks = []

    def click(target, leads_to="load"):
        clicks.append(target)
        with page.expect_event(leads_to) as event:
            target.click()
        return event.value

    page.goto(address)
    chooser = click(page.get_by_role("button", name="Search by photo"), "filechooser")
    clicks += ["the file", "Open"]
    with page.expect_event("load"):
        chooser.set_files({"name": "photo.png", "mimeType": "image/png", "buffer": picture})
    click(page.get_by_label("Person 1 in the photo"))
    click(page.locator(".hit h3 a").first)
    assert page.get_by_text("proposed by the machine").count() > 0
    click(page.locator("[data-post=confirm]").first)
    expect(page.get_by_text("proposed by the machine")).to_have_count(0)
    report = click(page.get_by_role("link", name="Case report"), "popup")
    report.wait_for_load_state()
    return report.inner_text("main"), len(clicks)


@pytest.mark.slow
def test_from_a_photo_to_a_confirmed_case_report(page, client):
    text, clicks = from_photo_to_case_report(page, str(client.base_url), photo(1, 2))
    assert "report: person 2" in text.lower() and "confirmed that all 2 sightings" in text and clicks < 10


@pytest.mark.slow
def test_from_a_photo_to_a_confirmed_case_report_on_terrace(page, serve, shared, yolo, tmp_path):
    scene, picture = shared / "scenes/terrace", io.BytesIO()
    run = reid_pipeline.run(scene, out=tmp_path / "run", detector=yolo, device="cpu")
    with av.open(scene / "c0.mp4") as video:
        next(islice(video.decode(video=0), 500, None)).to_image().save(picture, "PNG")
    text, clicks = from_photo_to_case_report(page, str(serve(run.folder).base_url), picture.getvalue())
    assert "An analyst confirmed that all" in text and "c0.mp4" in text and "c1.mp4" in text and clicks < 10


@pytest.mark.slow
def test_a_dropped_photo_of_one_person_goes_straight_to_the_matches(page, client):
    page.goto(f"{client.base_url}timeline")
    carry = "bytes => { const t = new DataTransfer(); t.items.add(new File([new Uint8Array(bytes)], 'a')); return t }"
    page.dispatch_event("main", "drop", {"dataTransfer": page.evaluate_handle(carry, list(b"not a picture"))})
    expect(page.get_by_role("status")).to_contain_text("JPEG")
    page.dispatch_event("main", "drop", {"dataTransfer": page.evaluate_handle(carry, list(photo(2)))})
    expect(page.locator(".hit h3").first).to_have_text("Person 3")


@pytest.mark.slow
def test_the_queue_by_keyboard(page, serve, tmp_path):
    client = serve(strangers(tmp_path, {(1, 2): 0.8, (3, 4): 0.5, (5, 6): 0.2}))
    page.goto(str(client.base_url))
    for key in "4yjn":
        press(page, key)
    assert page.locator(".pair h3").all_inner_texts() == ["Person 3", "Person 4"]
    decided = client.get("api/decisions").json()["decisions"]
    assert [each["kind"] for each in decided] == ["reject", "confirm"] and "5.1 and 6.1" in decided[0]["text"]
    press(page, "u")
    expect(page.get_by_role("status")).to_contain_text("Undone: sightings 5.1 and 6.1")
    press(page, "l")
    expect(page.get_by_role("status")).to_contain_text(re.compile("Open questions|Nothing more"))


@pytest.mark.slow
def test_split_merge_and_a_refusal_by_keyboard(page, client):
    page.goto(f"{client.base_url}people/1")
    page.keyboard.press("j")
    press(page, "n")
    expect(page.get_by_text("No other sighting")).to_be_visible()
    page.goto(f"{client.base_url}people/3")
    page.keyboard.type("m4")
    press(page, "Enter")
    press(page, "y")
    expect(page.get_by_text("1 of 1 confirmed")).to_be_visible()
    page.goto(f"{client.base_url}compare?person=1&other=2")
    page.keyboard.press("y")
    expect(page.get_by_role("status")).to_contain_text("at once")


@pytest.fixture
def chain(serve, tmp_path):
    """Person 1 has four sightings, of which 1.3 is linked only to 1.2. Persons 2 and 3 have one each."""
    stays = [("a", 0, 6), ("b", 10), ("c", 20), ("a", 30), ("a", 40), ("b", 50)]
    return serve(stored_as(tmp_path, stays, [(0, 1), (1, 2), (0, 3)]))


def click(page, target):
    with page.expect_event("load"):
        target.click()


@pytest.mark.slow
def test_someone_else_renumbers_nothing_and_says_who_left_too(page, chain):
    page.goto(f"{chain.base_url}people/1")
    page.keyboard.press("j")
    press(page, "n")
    expect(page.get_by_role("status")).to_contain_text("1.2 is not person 1. Linked only through it, 1.3 left too")
    expect(page.locator("[data-card]")).to_contain_text(["sighting 1.4"])
    press(page, "u")
    expect(page.locator("[data-card]")).to_contain_text(["sighting 1.2", "sighting 1.3", "sighting 1.4"])


@pytest.mark.slow
def test_confirm_all_is_one_step_and_confirmations_show_from_any_reference(page, chain):
    page.goto(f"{chain.base_url}people/1")
    press(page, "a")
    expect(page.get_by_text("3 of 3 confirmed")).to_be_visible()
    click(page, page.get_by_role("button", name="Undo"))
    expect(page.get_by_text("proposed by the machine")).to_have_count(3)
    click(page, page.get_by_role("button", name="Same").first)
    click(page, page.get_by_role("link", name="Use as reference").last)
    expect(page.locator("[data-card] .badge")).to_have_text(
        [*["confirmed by an analyst"] * 2, "proposed by the machine"]
    )
    expect(page.get_by_text("0 of 3 confirmed with this one")).to_be_visible()


@pytest.mark.slow
def test_any_decision_is_taken_back_from_its_card(page, chain):
    for person, name in ((2, "Ann"), (3, "Bo")):
        chain.post("api/name", json={"person": person, "name": name})
    chain.post("api/merge", json={"person": 2, "other": 3})
    page.goto(f"{chain.base_url}people/2")
    expect(page.locator("h1")).to_contain_text("Ann / Bo")
    press(page, "5")
    merged = page.locator("[data-card]").first
    expect(merged.locator("img").first).to_be_visible()
    expect(merged).to_contain_text("a · 2026-01-05 09:00:40")
    click(page, page.get_by_role("button", name="Take back").last)
    expect(page.locator("[data-card]")).to_contain_text(["are one person", "Bo"])
    page.keyboard.type("jj")
    press(page, "u")
    expect(page.locator("[data-card]")).to_contain_text(["are one person"])
    assert chain.get("api/people/3").json()["names"] == []


@pytest.mark.slow
def test_undo_in_a_second_tab_takes_back_the_decision_that_it_names(page, chain):
    chain.post("api/name", json={"person": 2, "name": "Ann"})
    tabs = page, page.context.new_page()
    for tab in tabs:
        tab.goto(str(chain.base_url))
    chain.post("api/name", json={"person": 3, "name": "Bo"})
    press(tabs[0], "u")
    tabs[1].get_by_role("button", name="Undo").click()
    expect(tabs[1].get_by_role("status")).to_contain_text("taken back already")
    assert [each["name"] for each in chain.get("api/decisions").json()["decisions"]] == ["Bo"]


@pytest.mark.slow
def test_undo_after_saving_takes_back_what_this_tab_saved(page, chain):
    page.goto(f"{chain.base_url}people/2")
    for person, name in ((2, "Ann"), (3, "Bo")):
        chain.post("api/name", json={"person": person, "name": name})
    page.keyboard.type("rAnn")
    press(page, "Enter")
    press(page, "u")
    assert [each["name"] for each in chain.get("api/decisions").json()["decisions"]] == ["Bo"]


@pytest.mark.slow
def test_names_stay_text_on_every_page_and_a_phone_fits_them(page, client, run):
    name = "'\"><img src=x onerror=alert(1)> =1+1"
    add_live_cameras(run, "<b>gate")
    page.set_viewport_size({"width": 380, "height": 800})
    page.goto(f"{client.base_url}people/1")
    page.keyboard.type(f"r{name}")
    press(page, "Enter")
    for path, text in {
        "": name,
        "people/1": name,
        "people/1/report": name,
        "compare?person=1&other=3": name,
        "search?person=1": name,
        "timeline": CAMERAS[1],
        "decisions": name,
        "queue": "Possible links",
        "wall": "<b>gate",
        "compare?person=1&other=<i>x": "no person <i>x",
    }.items():
        page.goto(f"{client.base_url}{path}")
        assert text in page.inner_text("main") and page.locator("main script, img[src=x]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 380


@pytest.mark.slow
def test_a_codec_that_browsers_lack_plays_and_a_click_in_it_searches(page, serve, run, tmp_path):
    source = write_video(tmp_path / "source.mp4", walk([(0, 0, 0), (1, 1, 0)], 4))
    (tmp_path / "old").mkdir()
    with av.open(source) as video, av.open(tmp_path / "old/door.avi", "w") as copy:
        stream = copy.add_stream("ffv1", rate=10, width=320, height=160)
        for frame in video.decode(video=0):
            copy.mux(stream.encode(frame))
        copy.mux(stream.encode())
    page.goto(f"{serve(reid_pipeline.run(tmp_path / 'old', out=tmp_path / 'avi').folder).base_url}timeline")
    page.locator(".stay[data-person='1']").click()
    expect(page.locator(".box.subject")).to_have_text("1")
    page.get_by_label("Position").fill("2")
    expect(page.locator("#clip-time")).to_contain_text("0:02.0")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#clip-time")).to_contain_text("0:02.1")
    page.locator(".box:not(.subject)").click()
    expect(page.locator(".hit h3").first).to_have_text("Person 2")


@pytest.mark.slow
def test_the_wall_marks_old_pictures_and_a_dragged_box_searches(page, client, run):
    add_live_cameras(run, "../gate", "yard")
    with publishing(run, ["../gate"]) as publish:
        publish("../gate", photo(2, 0))
        os.utime(picture_path(run, "../gate"), (0, 0))
        page.goto(f"{client.base_url}wall")
        expect(page.locator("#wall .badge")).to_contain_text(["no picture for", "down"])
        with page.expect_event("load"):
            page.locator("#wall img").first.click()
    box = page.get_by_label("Person 1 in the photo").bounding_box()
    page.mouse.move(box["x"] + 4, box["y"] + 4)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"], box["y"] + box["height"], steps=3)
    page.mouse.up()
    expect(page.locator(".hit h3").first).to_have_text("Person 3")
