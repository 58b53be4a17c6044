import io
import json

import numpy as np
import pytest
from PIL import Image

import reid_pipeline
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import ModelRecord
from reid_pipeline.gallery.store import open_store
from reid_pipeline.search import photos
from reid_pipeline.search.watch import WatchList
from tests.staging import BlockDetector, ColourEmbedder, walk


@pytest.fixture
def search(command, block_run):
    def run(*arguments):
        code, out, err = command("search", block_run, *arguments, "--json")
        assert code == 0, err
        return json.loads(out)

    return run


@pytest.fixture
def frame(tmp_path):
    """Outfit 1 is to the left of outfit 0."""
    Image.fromarray(walk([(0, 0, 0), (1, 1, 2)], 3)[-1]).save(tmp_path / "frame.png")
    return tmp_path / "frame.png"


def people(answer):
    return [match["person"] for match in answer["matches"]]


def test_a_crop_finds_its_person_with_the_sightings_of_the_export(search, block_run, crop_of, tmp_path):
    answer = search("--image", crop_of(1), crop_of(1))
    reid_pipeline.export(block_run, "json", tmp_path / "all.json")
    exported = json.loads((tmp_path / "all.json").read_text())["people"][1]
    first, second, _ = answer["matches"]
    assert (first["person"], first["sightings"]) == (exported["id"], exported["sightings"])
    assert answer["likely_match"] and first["score"] > 0.5 > second["score"]
    entry = json.loads((block_run / "audit.jsonl").read_text().splitlines()[0])
    assert (entry["action"], entry["photos"], entry["found"]) == ("search", 2, people(answer))


def test_a_stranger_is_no_likely_match(command, block_run, crop_of):
    code, out, _ = command("search", block_run, "--image", crop_of(3))
    assert code == 0 and out.startswith("No likely match.")


def test_several_people_in_a_photo_are_shown_and_never_guessed(command, search, block_run, frame):
    code, out, err = command("search", block_run, "--image", frame)
    assert (code, out) == (1, "") and "shows 2 people" in err and "--pick" in err
    assert Image.open(block_run / "index/choose.jpg").size == (1280, 640)
    assert [people(search("--image", frame, "--pick", number))[0] for number in (1, 2)] == [2, 1]
    assert not (block_run / "index/choose.jpg").exists()
    asked = reid_pipeline.search_run(block_run, images=frame, ask=lambda question, count: count)
    assert asked.matches[0].person.id == 1


def test_a_camera_and_a_time_give_whoever_was_there(command, search, block_run):
    (match,) = search("--camera", "hall", "--at", "1.5s", "--camera", "door")["matches"]
    assert (match["person"], match["score"], match["best_sighting"]) == (2, 1, "2.1")
    assert "shows 2 people" in command("search", block_run, "--camera", "hall", "--at", "+0:04")[2]
    assert people(search("--camera", "hall", "--at", "4", "--pick", 1))[0] == 1


def test_filters_leave_people_out_and_change_no_score(search, crop_of):
    scores = {match["person"]: match["score"] for match in search("--image", crop_of(2))["matches"]}
    in_hall = search("--image", crop_of(2), "--camera", "hall")
    assert not in_hall["likely_match"]
    assert {match["person"]: match["score"] for match in in_hall["matches"]} == {1: scores[1], 2: scores[2]}
    assert people(search("--image", crop_of(2), "--camera", "door", "--from", "6s")) == [3]
    assert people(search("--image", crop_of(2), "--limit", 1)) == [3]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "say whom to look for"),
        ("--person 1 --image x.jpg", "say whom to look for"),
        ("--person 99", "no person 99"),
        ("--person 1 --camera yard", "no camera 'yard'"),
        ("--person 1 --from soon", "'soon'"),
        ("--person 1 --from 2026-01-05", "clock of this footage is unknown"),
        ("--person 1 --from 5s --until 2s", "before its start"),
        ("--person 1 --limit 0", "from 1 to 200"),
        ("--person 1 --pick 2", "chooses nobody"),
        ("--at 3s", "needs the --camera"),
        ("--camera door --at 1h", "nobody was seen"),
        ("--camera hall --at 4 --pick 3", "from 1 to 2"),
        ("--image missing.jpg", "cannot read missing.jpg"),
        ("--image" + " x.jpg" * 33, "1 to 32 photos"),
    ],
)
def test_bad_input_gets_one_line(command, block_run, arguments, cause):
    code, _, err = command("search", block_run, *arguments.split())
    assert code == 1 and cause in err and "\n" not in err


def test_other_weights_are_refused(block_run, crop_of, monkeypatch):
    monkeypatch.setattr(ColourEmbedder, "record", ModelRecord("retrained", "1", "cpu", "fp32"))
    with pytest.raises(ReidError, match="retrained is not the embedder that made this run"):
        reid_pipeline.search_run(block_run, images=crop_of(0))


def test_photos_are_turned_upright_and_limited(monkeypatch):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.new("L", (64, 32)).save(file, "JPEG", exif=exif)
    assert photos.decode_photo(file.getvalue()).shape == (64, 32, 3)
    for broken in (b"", b"<svg/>", file.getvalue()[:-20]):
        with pytest.raises(ReidError, match="not a whole"):
            photos.decode_photo(broken)
    monkeypatch.setattr(photos, "MOST_PIXELS", 1000)
    with pytest.raises(ReidError, match="megapixels"):
        photos.decode_photo(file.getvalue())


def test_a_tall_phone_picture_is_not_taken_for_a_crop():
    photo = np.full((3200, 1800, 3), 128, np.uint8)
    assert photos.find_people(photo.swapaxes(0, 1), BlockDetector) == []
    photo[1000:2500, 500:1000] = 250
    (box,) = photos.find_people(photo, BlockDetector)
    assert box == pytest.approx((500, 1000, 1000, 2500), abs=10)


def test_a_watch_list_names_only_its_people(block_run, crop_of, frame):
    with open_store(block_run) as store:
        entries = {"<b>": [crop_of(2)], "absent": [crop_of(3)]}
        watch = WatchList(store, ColourEmbedder(), BlockDetector(), entries)
        (theirs,) = reid_pipeline.search_run(block_run, images=crop_of(2)).matches[0].best.tracklets
        assert [match[:2] for match in watch.check(store, range(1, 20))] == [("<b>", theirs)]
        assert watch.check(store, set(range(1, 20)) - {theirs}) == watch.check(store, []) == []
        with pytest.raises(ReidError, match="shows 2 people"):
            WatchList(store, ColourEmbedder(), BlockDetector(), {"two": [frame]})
