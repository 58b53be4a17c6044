import io

import pytest

from reid_pipeline.core.image_files import read_image
from tests.heic import as_heic
from tests.review.sites import photo
from tests.review.test_browser import browser, expect, page  # noqa: F401


@pytest.mark.slow
def test_a_phones_photo_can_be_chosen_and_is_shown(page, client, tmp_path):  # noqa: F811
    (tmp_path / "IMG_0001.HEIC").write_bytes(as_heic(read_image(io.BytesIO(photo(1, 2)))))
    page.goto(str(client.base_url))
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Search by photo").press("Enter")
    chooser.value.set_files(tmp_path / "IMG_0001.HEIC")
    expect(page.get_by_label("Person 2 in the photo")).to_be_visible()
    assert page.locator("#chooser img").first.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
    page.get_by_label("Person 1 in the photo").click()
    page.wait_for_url("**/search?*")
