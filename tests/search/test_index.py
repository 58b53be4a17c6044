import errno

import numpy as np
import pytest
from sqlalchemy import delete, insert

import reid_pipeline
from reid_pipeline.gallery import decisions, index_files, schema
from reid_pipeline.gallery.index_files import IndexFiles
from reid_pipeline.gallery.member_lookup import count_people
from reid_pipeline.gallery.store import open_store
from reid_pipeline.search import index, people, reference
from reid_pipeline.search.codes import Scanner, encode, fit_codebook
from reid_pipeline.search.searcher import LIKELY, Filters, Searcher
from tests.search.site import Site

BYTES_OF_A_LOOK = 4 * 128


@pytest.fixture
def large(monkeypatch):
    """Limits so low that a few tracklets count as a large gallery."""
    for name, value in {"LEAST_SAVED": 10, "LEAST_COMPRESSED": 10, "EXACT_UP_TO": 0, "CHUNK": 16}.items():
        monkeypatch.setattr(index, name, value)
    monkeypatch.setattr(reference, "SETTLED", 10)
    monkeypatch.setattr(people, "SHORTLIST", 2)


@pytest.fixture
def saved(site, large):
    """The index's folder, already open in the site's searcher."""
    site.find(site.ann)
    return site.folder / "index"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def add(site, who, camera="a"):
    look = site.look()
    site.see(camera, who, look, 200 + 10 * site.batches)
    site.link()
    return look


def traces(site, who):
    rows = IndexFiles(site.folder).rows
    (place,) = np.flatnonzero(rows["id"] == site.sighting(who).tracklets[0])
    return [rows[name][place].tobytes() for name in ("vector", "code")]


def found(site, traces):
    files = [path.read_bytes() for path in site.folder.rglob("*") if path.is_file()]
    return [trace for trace in traces if any(trace in data for data in files)]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_compressed_search_answers_as_exact_search_does_under_any_filter(tmp_path, large, monkeypatch, seed):
    site = Site(tmp_path / "run", seed=seed, bias=0.08)
    looks = [site.look() for _ in range(300)]
    for number, look in enumerate(looks):
        site.see("rare" if number % 100 == 7 else "ab"[number % 2], str(number), look, 3.0 * number)
    site.link()
    monkeypatch.setattr(people, "SHORTLIST", 5)
    searcher = Searcher(site.folder)
    filters = [Filters(cameras, limit=3) for cameras in ([], ["a"], ["rare"])]
    filters += [Filters([], start_s, start_s + site.rng.uniform(10, 600), 3) for start_s in range(0, 800, 100)]

    def answers():
        return [
            hit
            for number, each in enumerate(filters)
            for hit in searcher.by_embeddings(looks[number][None] + 0.08, False, each) + searcher.by_person(9, each)
        ]

    compressed = answers()
    monkeypatch.setattr(index, "EXACT_UP_TO", 1000)
    assert compressed == answers() and len(compressed) == 6 * len(filters)
    rare = {site.sighting(who).person for who in ("7", "107", "207")}
    assert {hit.person for hit in searcher.by_embeddings(looks[0][None], False, filters[2])} == rare


@pytest.mark.parametrize("width", [5, 16, 250])
def test_the_scan_gives_only_admitted_rows_and_all_of_them_if_they_are_few(width):
    rng = np.random.default_rng(width)
    vectors = rng.standard_normal((500, width), np.float32)
    codebook = fit_codebook(vectors)
    scanner = Scanner(codebook, encode(codebook, vectors[100:333]), np.arange(100, 333))
    scanner.add(vectors[333:], np.arange(333, 500))
    for row in rng.integers(100, 500, 20):
        admitted = rng.random(500) < 0.05
        assert sorted(scanner.nearest(vectors[row], 90, admitted)) == list(np.flatnonzero(admitted[100:]) + 100)
        assert row in scanner.nearest(vectors[row], 30, np.ones(500, bool))


@pytest.mark.slow
def test_people_with_many_tracklets_do_not_crowd_out_the_rest(site, saved):
    for number in range(11):
        site.see("a", "ann", site.ann, 110 + 10 * number)
    site.link()
    assert len(site.find(site.ann)) == 2


@pytest.mark.slow
@pytest.mark.parametrize("by_link", [True, False])
def test_the_index_grows_in_place(site, saved, monkeypatch, by_link):
    if not by_link:
        monkeypatch.setattr(index, "refresh_index", lambda _: None)
    before, bob = contents(saved), add(site, "bob", "new camera")
    best = site.find(bob)[0]
    assert best.person == site.sighting("bob").person and best.score > LIKELY
    after = contents(saved)
    assert all(after[name].startswith(before[name]) for name in before)
    assert len(after["vector"]) == len(before["vector"]) + BYTES_OF_A_LOOK


@pytest.mark.slow
def test_decisions_and_linking_show_at_once_and_leave_the_index_alone(site, saved):
    bob, ann = add(site, "bob", "b"), site.sighting("ann")
    before = contents(saved)
    with open_store(site.folder, write=True) as store:
        decisions.merge(store, ann.person, site.sighting("bob").person)
    assert site.find(bob)[0].person == ann.person
    with open_store(site.folder, write=True) as store:
        decisions.undo(store)
    assert site.find(bob)[0].person != ann.person and contents(saved) == before


@pytest.mark.slow
@pytest.mark.parametrize("who, rebuilt", [("bob", False), ("ann", True)])
def test_erasing_leaves_no_byte_and_rebuilds_only_for_those_in_the_reference(site, saved, who, rebuilt):
    look = {"bob": add(site, "bob"), "ann": site.ann}[who]
    person, theirs, header = site.sighting(who).person, traces(site, who), contents(saved)["header.npz"]
    assert site.find(look)[0].person == person
    (saved / "choose.jpg").write_bytes(theirs[0])
    with (saved / "vector").open("ab") as file:  # As an append that was cut short leaves it.
        file.write(theirs[0])
    assert found(site, theirs) == theirs
    reid_pipeline.erase(site.folder, person=person)
    assert found(site, theirs) == []
    assert (contents(saved)["header.npz"] != header) == rebuilt
    cat = add(site, "cat")
    assert site.find(cat)[0].person == site.sighting("cat").person
    assert site.find(look)[0].score < LIKELY and found(site, theirs) == []


@pytest.mark.slow
def test_a_tracklet_removed_in_another_way_is_never_found_and_leaves_when_the_index_is_next_opened(site, saved):
    bob, theirs = add(site, "bob"), traces(site, "bob")
    key = site.find(bob)[0].tracklet
    with open_store(site.folder, write=True) as store:
        store.db.execute(delete(schema.tracklets).where(schema.tracklets.c.id == key))
    assert key not in [hit.tracklet for hit in site.find(bob)]
    with pytest.raises(reid_pipeline.ReidError, match="no such sighting"):
        site.searcher.by_tracklets([key])
    assert Searcher(site.folder).by_person(1) and found(site, theirs) == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2 + 1], lambda data: bytes(len(data)), lambda data: data[::-1]],
)
def test_any_damaged_file_is_made_again(site, saved, damage):
    before, hits = contents(saved), site.searcher.by_person(1)
    for name, data in before.items():
        (saved / name).unlink()
        (saved / name).write_bytes(damage(data))
        again = Searcher(site.folder).by_person(1)
        assert [(hit.person, pytest.approx(hit.score, rel=1e-3)) for hit in again] == [
            (hit.person, hit.score) for hit in hits
        ]
        assert (saved / name).stat().st_size == len(data)


@pytest.mark.slow
def test_one_wrong_bit_in_a_vector_is_found_when_it_is_read(site, saved):
    data = bytearray(whole := (saved / "vector").read_bytes())
    data[3] ^= 0x40
    (saved / "vector").write_bytes(data)
    assert Searcher(site.folder).by_tracklets([1]) and (saved / "vector").read_bytes() == whole


@pytest.mark.slow
def test_any_wrong_bit_in_the_header_is_found(site, saved):
    whole, rng = (saved / "header.npz").read_bytes(), np.random.default_rng(0)
    # Near the start of an array or in the closing directory, where more is parsed than numbers.
    for place in [*(whole.index(b"basis.npy") + rng.integers(150, size=40)), *-rng.integers(1, 600, size=40)]:
        data = bytearray(whole)
        data[place] ^= 1 << int(rng.integers(8))
        (saved / "header.npz").write_bytes(data)
        with pytest.raises(index_files.BadIndexError):
            IndexFiles(site.folder)


@pytest.mark.slow
def test_an_index_of_another_version_is_replaced(site, saved, monkeypatch):
    (saved / "old.rows").write_bytes(b"old")
    monkeypatch.setattr(index_files, "VERSION", index_files.VERSION + 1)
    assert Searcher(site.folder).by_person(1) and "old.rows" not in contents(saved)


@pytest.mark.slow
def test_the_index_of_another_gallery_is_replaced(site, saved, tmp_path):
    other = Site(tmp_path / "other", seed=1)
    other.crowd(["a", "b"])
    add(other, "bob")
    for name, data in contents(other.folder / "index").items():
        (saved / name).write_bytes(data)
    assert site.find(site.ann)[0].person == site.sighting("ann").person


@pytest.mark.slow
@pytest.mark.parametrize("failing", ["create", "append"])
def test_a_full_disk_only_slows_searches(site, large, monkeypatch, caplog, failing):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexFiles, failing, fail)
    assert site.find(site.ann)[0].person == site.sighting("ann").person and "No space left" in caplog.text
    bob = add(site, "bob")
    assert site.find(bob)[0].person == site.sighting("bob").person


@pytest.mark.slow
def test_a_held_index_stops_searching_and_erasing_with_an_error_and_lets_linking_go_on(site, saved, monkeypatch):
    monkeypatch.setattr(index_files, "QUIET_WAIT_S", 0)
    monkeypatch.setattr(index_files, "LONGEST_WAIT_S", 0)
    with index_files.index_lock(site.folder):
        bob = add(site, "bob")
        for refused in (lambda: site.find(bob), lambda: reid_pipeline.erase(site.folder, camera="a")):
            with pytest.raises(reid_pipeline.ReidError, match="still using the search index"):
                refused()
    assert site.find(bob)[0].person == site.sighting("bob").person


@pytest.mark.slow
def test_a_reference_from_stretches_of_the_gallery_serves_all_of_it(site, large, monkeypatch):
    monkeypatch.setattr(reference, "STRETCHES", 2)
    monkeypatch.setattr(reference, "STRETCH_LENGTH", 8)
    best = site.find(site.ann)[0]
    assert best.person == site.sighting("ann").person and best.score > LIKELY
    assert IndexFiles(site.folder).header["sources"].tolist() == [*range(6, 14), *range(18, 26)]


@pytest.mark.parametrize("span, error", [(8000, 0), (60_000, 0.03)])
def test_people_are_counted_exactly_or_nearly(tmp_path, span, error):
    rng = np.random.default_rng(0)
    ids = np.flatnonzero(rng.random(span) < np.linspace(0.3, 1, span)) + 5000
    with open_store(tmp_path, create=True) as store:
        store.db.exec_driver_sql("PRAGMA defer_foreign_keys=ON")
        members = enumerate([*ids.tolist(), *ids[::3].tolist(), None])
        store.db.execute(
            insert(schema.members),
            [{"tracklet": key, "person": person, "sighting": 1, "kind": "PERSON"} for key, person in members],
        )
        assert count_people(store) == pytest.approx(len(ids), rel=error)
        store.db.rollback()
