"""`link --cameras` on a run that was made from a folder."""

import shlex
import shutil

import pytest

import reid_pipeline
from reid_pipeline.gallery import decisions
from reid_pipeline.gallery.store import open_store
from tests.staging import walk, write_video

pytestmark = pytest.mark.slow

TIMED = """timezone: Europe/Zurich
cameras:
- {id: %s, source: %s/door.mp4, start: '2026-03-14 09:30:00'}
- {id: %s, source: %s/hall.mp4, start: '2026-03-14 09:30:10'}
"""


@pytest.fixture
def run(stand_ins, two_cameras, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(two_cameras, "site")
    folder = reid_pipeline.run("site").folder
    with open_store(folder, decide=True) as store:
        decisions.name(store, 3, "Ada")
    stand_ins.images_seen = 0
    return folder


@pytest.fixture
def cameras(tmp_path):
    def write(text):
        (tmp_path / "cams.yaml").write_text(text)
        return tmp_path / "cams.yaml"

    return write


def starts(results):
    return [(each.camera, each.start and results.start_of(each).isoformat()) for each in results.recordings]


def people(results):
    return [(person.id, person.name, person.cameras) for person in results.people]


@pytest.mark.parametrize("footage", ["in place", "moved", "deleted", "moved and absent"])
@pytest.mark.parametrize("ids", [("door", "hall"), ("Front door", "Hall"), ("hall", "door")])
def test_times_names_and_places_are_applied(run, cameras, stand_ins, tmp_path, footage, ids):
    if footage == "moved and absent" and ids == ("hall", "door"):
        ids = ("a", "b")  # With neither footage nor sources to go by, ids that the run knows would decide.
    place = "archive" if footage.startswith("moved") else "site"
    shutil.move("site", "away" if footage in ("deleted", "moved and absent") else place)
    file = cameras(TIMED % (ids[0], place, ids[1], place) + f"routes: [{{between: {list(ids)}, least_s: 1}}]")
    linked = reid_pipeline.link(run, cameras=file)
    expected = [(ids[0], "2026-03-14T09:30:00+01:00"), (ids[1], "2026-03-14T09:30:10+01:00")]
    assert starts(linked.results) == expected and not linked.not_applied
    assert people(linked.results) == [(1, None, list(ids)), (2, None, list(ids)), (3, "Ada", [ids[0]])]
    assert [each.path for each in linked.results.recordings] == [
        str(tmp_path / place / f"{n}.mp4") for n in ("door", "hall")
    ]
    if (tmp_path / "away").exists():
        shutil.move("away", place)
    for again in [reid_pipeline.run(cameras=file), *([reid_pipeline.run("site")] if place == "site" else [])]:
        assert (again.folder, starts(again.results), people(again.results)) == (run, expected, people(linked.results))
    assert not stand_ins.images_seen


def test_the_advice_of_both_reports_works(run, cameras):
    def advice():
        reid_pipeline.export(run, "flow")
        pages = (run / "report.html", run / "exports/flow/flow.html")
        return ["To get clock times" in page.read_text() for page in pages]

    assert advice() == [True, True]
    reid_pipeline.link(run, cameras=cameras(TIMED % ("door", "site", "hall", "site")))
    assert advice() == [False, False]


@pytest.mark.parametrize(
    ("setting", "times"),
    [
        ("name_pattern: 'day%d_%m_%y_at%H%M'", ["2026-04-03T09:30:00-04:00", "2026-04-03T09:45:00-04:00"]),
        ("start: '2026-01-01 08:00', continuous: true", ["2026-01-01T08:00:00-05:00", "2026-01-01T08:00:02-05:00"]),
    ],
)
def test_clocks_are_read_from_stored_paths(stand_ins, cameras, tmp_path, setting, times):
    for outfit, minute in enumerate((30, 45)):
        write_video(tmp_path / f"site/yard/day03_04_26_at09{minute}.mp4", walk([(outfit, 0, 0)], 2))
    head = "timezone: America/New_York\ncameras: [{id: yard, source: site/yard, channel: '*', %s}]"
    run = reid_pipeline.run(cameras=cameras(head % "clock: none"), out=tmp_path / "run").folder
    shutil.rmtree(tmp_path / "site")
    assert [start for _, start in starts(reid_pipeline.link(run, cameras=cameras(head % setting)).results)] == times


def test_an_overlap_that_new_clocks_reveal_is_named(stand_ins, cameras, command, tmp_path):
    for second in (0, 1):
        write_video(tmp_path / f"yard/20260314_09300{second}.mp4", walk([(second, 0, 0)], 4))
    reid_pipeline.run(cameras=cameras("cameras: [{id: yard, source: yard, clock: none}]"), out=tmp_path / "run")
    errors = command("link", tmp_path / "run", "--cameras", cameras("cameras: [{id: yard, source: yard}]"))[2]
    assert "093001.mp4 overlap" in errors


def test_a_zone_gives_local_names_their_offset(stand_ins, cameras, tmp_path):
    write_video(tmp_path / "site/yard/20260714_093000.mp4", walk([], 1))
    run = reid_pipeline.run(tmp_path / "site", out=tmp_path / "run").folder
    shutil.rmtree(tmp_path / "site")
    file = cameras("timezone: Asia/Tokyo\ncameras: [{id: yard, source: site/yard}]")
    assert starts(reid_pipeline.link(run, cameras=file).results) == [("yard", "2026-07-14T09:30:00+09:00")]


def test_cameras_can_be_joined_and_parted_again(run, cameras, stand_ins):
    file = cameras("cameras: [{id: all, source: site, channel: '*'}]")
    assert starts(reid_pipeline.link(run, cameras=file).results) == [("all", None)] * 2
    assert len(reid_pipeline.run(cameras=file).results.recordings) == 2
    results = reid_pipeline.link(run, cameras=cameras(TIMED % ("a", "site", "b", "site"))).results
    assert people(results) == [(1, None, ["a", "b"]), (2, None, ["a", "b"]), (3, "Ada", ["a"])]
    assert not stand_ins.images_seen


@pytest.mark.parametrize(
    ("more", "named", "same_run"),
    [
        (", aspect: 3}", "aspect of camera 'gate'", True),
        (", rotate: 180, speed: 2}", "rotate, speed of camera 'gate'", True),
        ("}\n- {id: yard, source: yard.mp4}", "the new camera 'yard'", True),
        ("}\nanalysis: {fps: 2}", "analysis: fps", False),
    ],
)
def test_what_needs_video_is_named_with_a_command_that_works(run, cameras, command, tmp_path, more, named, same_run):
    write_video(tmp_path / "yard.mp4", walk([], 1))
    file = cameras("cameras:\n- {id: hall, source: site/hall.mp4}\n- {id: gate, source: site/door.mp4" + more)
    for _ in range(2):
        status, _, errors = command("link", run, "--cameras", file)
        assert status == 3 and named in errors
    assert reid_pipeline.link(run).results.cameras == ["gate", "hall"]
    words = shlex.split(errors.splitlines()[-1])
    assert command(*words[1:])[0] == 0 and (words[words.index("--out") + 1] == str(run)) == same_run
    assert command("link", words[words.index("--out") + 1], "--cameras", file)[0] == 0


def test_the_command_repeats_the_options_of_the_run(stand_ins, two_cameras, cameras, command, tmp_path):
    reid_pipeline.run(two_cameras, out=tmp_path / "my run", fps=2, since=1)
    file = cameras(f"cameras: [{{id: door, source: {two_cameras}/door.mp4, aspect: 3}}]")
    advice = command("link", tmp_path / "my run", "--cameras", file)[2].splitlines()[-1]
    assert command(*shlex.split(advice)[1:])[0] == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cameras: [{id: x, source: nowhere}]", "has no camera 'x'"),
        ("cameras: [{id: hall, source: site/door.mp4}]", "another camera called 'hall'"),
        (
            "cameras: [{id: gate, source: site/door.mp4}, {id: hall, source: site/hall.mp4, clock: metadata}]",
            "not there",
        ),
    ],
)
def test_a_refusal_changes_nothing(run, cameras, tmp_path, text, cause):
    (tmp_path / "site/hall.mp4").unlink()
    before = (run / "gallery.db").read_bytes()
    with pytest.raises(reid_pipeline.ReidError, match=cause):
        reid_pipeline.link(run, cameras=cameras(text))
    assert (run / "gallery.db").read_bytes() == before
