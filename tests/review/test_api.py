import json

import pytest

from reid_pipeline.gallery import schema
from reid_pipeline.gallery.store import open_store
from reid_pipeline.review import lanes, people
from tests.gallery.made_up import MadeUp
from tests.review.sites import CAMERAS, add_live_cameras, photo, strangers


def tracklets(client, person):
    return [sighting["tracklet"] for sighting in client.get(f"api/people/{person}").json()["sightings"]]


def listed(client, **filters):
    return [person["id"] for person in client.get("api/people", params=filters).json()["people"]]


def test_people_are_filtered_and_paged(client, monkeypatch):
    client.post("api/name", json={"person": 2, "name": "Émile 100%"})
    assert listed(client) == [1, 2, 3] and listed(client, order="latest") == [3, 2, 1]
    assert listed(client, camera=CAMERAS[1]) == listed(client, only="several") == [1, 2]
    assert listed(client, text="émile") == listed(client, text="2") == listed(client, only="checked") == [2]
    assert listed(client, text="99") == listed(client, text="_") == []
    monkeypatch.setattr(people, "PAGE", 1)
    assert listed(client, skip=1) == [2]


def test_a_photo_finds_its_person_and_is_not_stored(client, run):
    added = client.post("api/photos", content=photo(2, 1)).json()
    for box, person in zip(added["boxes"], (3, 2), strict=True):
        asked = {"photo": added["photo"], "box": ",".join(map(str, box))}
        assert client.get("api/search", params=asked).json()["matches"][0]["person"] == person
    elsewhere = client.get("api/search", params=asked | {"camera": CAMERAS[1]}).json()["matches"]
    assert {match["person"] for match in elsewhere} == {1, 2}
    assert not any(photo(2, 1) in path.read_bytes() for path in run.rglob("*") if path.is_file())


def test_decisions_show_at_once_and_can_be_undone(client, run):
    door, hall = tracklets(client, 1)
    client.post("api/confirm", json={"tracklet": door, "others": [hall]})
    assert [link["outcome"] for link in client.get("api/people/1").json()["links"]] == ["confirmed"]
    assert client.post("api/undo").json()["decisions"][0]["kind"] == "confirm"
    assert [link["outcome"] for link in client.get("api/people/1").json()["links"]] == ["confident"]
    client.post("api/split", json={"tracklet": hall})
    assert tracklets(client, 1) == [door] and tracklets(client, 4) == [hall]
    client.post("api/merge", json={"person": 3, "other": 4})
    assert hall in tracklets(client, 3)
    actions = [json.loads(line)["action"] for line in (run / "audit.jsonl").read_text().splitlines()]
    assert actions[-4:] == ["confirm", "undo", "split", "merge"]


def test_several_confirmations_are_stored_together_or_not_at_all(client):
    door, hall = tracklets(client, 1)
    assert client.post("api/confirm", json={"tracklet": door, "others": [hall, 999]}).status_code == 400
    assert client.get("api/decisions").json() == {"decisions": []}


def test_the_queue_puts_likely_links_and_the_case_at_hand_first(serve, tmp_path):
    client = serve(strangers(tmp_path, {(1, 2): 0.2, (2, 1): 0.1, (3, 4): 0.8, (5, 6): 0.5}))

    def queue(**filters):
        return [link["score"] for link in client.get("api/queue", params=filters).json()["links"]]

    assert queue() == [0.8, 0.5, 0.2] and queue(person=6) == [0.5]
    client.post("api/name", json={"person": 2, "name": "Red coat"})
    assert queue() == [0.2, 0.8, 0.5]


def test_a_clip_has_everyones_boxes_until_the_footage_is_gone(client, tmp_path):
    door = tracklets(client, 1)[0]
    frames = client.get(f"api/clips/{door}", params={"part": 1}).json()["frames"]
    assert frames[0]["offset_s"] == pytest.approx(3) and len(frames) > 20
    boxes = {box["person"]: box for box in frames[5]["boxes"]}
    assert set(boxes) == {1, 2, 3} and [person for person in boxes if boxes[person]["subject"]] == [1]
    assert boxes[1]["box"][0] == pytest.approx(60 + 180 * (3.5 - 0.5) / 4, abs=3)
    assert frames[-1]["offset_s"] > 5 and not any(box["subject"] for box in frames[-1]["boxes"])
    (tmp_path / "footage/door.mp4").unlink()
    assert "no longer there" in client.get(f"api/clips/{door}").json()["error"]


@pytest.mark.slow
def test_the_timeline_follows_the_gallery(serve, tmp_path, monkeypatch):
    site = MadeUp(tmp_path)
    site.crowd(["door"])
    site.link()
    client = serve(tmp_path)
    site.crowd(["hall"])
    site.link()
    assert client.get("timeline").text.count('class="stay"') == 24
    monkeypatch.setattr(lanes, "MOST_DRAWN", 12)
    crowded = client.get("timeline").text
    assert 'class="busy"' in crowded and 'class="stay"' not in crowded
    with open_store(tmp_path, write=True) as store:
        store.db.execute(schema.tracklets.delete().where(schema.tracklets.c.id <= 12))
    assert client.get("timeline").text.count('class="stay"') == 12


def test_the_wall_reads_nothing_outside_the_run(client, run, tmp_path):
    add_live_cameras(run, "../gate", "yard")
    for outside in (run / "gate.jpg", tmp_path / "private.jpg"):
        outside.write_bytes(b"private")
    (run / "live/yard.jpg").symlink_to(tmp_path / "private.jpg")
    assert [camera["picture"] for camera in client.get("api/wall").json()["cameras"]] == [None, None]


def test_bad_input_gets_a_message(client):
    added = client.post("api/photos", content=photo(0)).json()["photo"]
    for path, message in {
        "people/99": "has no person 99",
        f"people/{10**30}": "less than",
        "search?photo=gone": "choose it again",
        "search?person=1&tracklet=1": "by one of",
        "search?person=1&since=soon": "date and time",
        "search?person=1&camera=attic": "has no camera",
        f"search?photo={added}&box=1,2": "x0,y0,x1,y1",
        f"search?photo={added}&box=900,900,999,999": "outside the photo",
    }.items():
        page, answer = client.get(path), client.get(f"api/{path}")
        assert page.status_code == answer.status_code == 400
        assert message in page.text and message in answer.json()["error"]
    assert client.get("timeline?from_s=nan").status_code == 400
    assert client.get("timeline?from_s=1e9").status_code == 200
    assert "picture" in client.post("api/photos", content=b"not one").json()["error"]
    assert "tracklet" in client.post("api/split", json={}).json()["error"]
