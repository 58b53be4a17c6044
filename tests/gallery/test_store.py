import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from filelock import FileLock
from sqlalchemy import inspect

import reid_pipeline
from reid_pipeline import ReidError
from reid_pipeline.gallery import migration, schema
from reid_pipeline.gallery.crops import read_crops
from reid_pipeline.gallery.results import read_results
from reid_pipeline.gallery.store import open_store


def test_a_second_writer_is_refused_and_a_reader_is_not(tmp_path):
    with open_store(tmp_path, create=True) as store:
        store.set_fact("title", "a")
        store.commit()
        with pytest.raises(ReidError, match="another reid-pipeline command"), open_store(tmp_path, write=True):
            pass
        with open_store(tmp_path) as reader:
            assert reader.fact("title") == "a"


def test_a_newer_format_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "gallery.db")) as database:
        database.execute("PRAGMA user_version=999")
    with pytest.raises(ReidError, match="newer"), open_store(tmp_path):
        pass


def test_a_damaged_gallery_is_named(tmp_path):
    (tmp_path / "gallery.db").write_text("junk" * 100)
    with pytest.raises(ReidError, match="not a database"), open_store(tmp_path):
        pass


@pytest.fixture
def first_format(tmp_path):
    """A gallery as the first release wrote it. The dump must never be made anew."""
    with closing(sqlite3.connect(tmp_path / "gallery.db")) as database:
        database.executescript((Path(__file__).parent / "format-1.sql").read_text("utf-8"))
    return tmp_path


def test_the_first_format_opens_whole(first_format):
    stored = reid_pipeline.export(first_format, "json", first_format / "out.json")
    for results in (stored, reid_pipeline.link(first_format).results):
        people = [(person.id, person.name, person.cameras) for person in results.people]
        assert people == [(1, "Zoë", ["door", "hall"]), (2, None, ["door"]), (3, None, ["door"]), (4, None, ["hall"])]
        assert results.people[0].sightings[1].start.isoformat() == "2026-03-14T09:00:14.600000+01:00"
        assert [gap.camera for gap in results.gaps] == ["yard"]
    assert "data:image/jpeg;base64,/9j/" in (first_format / "report.html").read_text("utf-8")


def test_the_first_format_ends_up_with_the_tables_of_a_new_gallery(first_format):
    def columns(folder, **options):
        with open_store(folder, **options) as store:
            tables = inspect(store.db)
            return {(name, each["name"]) for name in tables.get_table_names() for each in tables.get_columns(name)}

    assert columns(first_format) == columns(first_format / "new", create=True)


def version_of(folder):
    with closing(sqlite3.connect(folder / "gallery.db")) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def dump(folder):
    with closing(sqlite3.connect(folder / "gallery.db")) as database:
        return list(database.iterdump())


def names_in(folder):
    with open_store(folder) as store:
        return [person.name for person in read_results(store).people]


def test_an_interrupted_migration_leaves_the_old_format_whole(first_format, monkeypatch):
    def interrupted(db, folder):
        step(db, folder)
        raise KeyboardInterrupt

    step, before = migration.STEPS[1], dump(first_format)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setitem(migration.STEPS, 1, interrupted)
        names_in(first_format)
    assert (version_of(first_format), dump(first_format)) == (1, before)
    assert names_in(first_format) == ["Zoë", None, None, None] and version_of(first_format) == schema.FORMAT_VERSION


def test_of_several_who_open_an_old_gallery_at_once_one_migrates_it(first_format, monkeypatch):
    with closing(sqlite3.connect(first_format / "gallery.db")) as database:
        database.execute("PRAGMA journal_mode=WAL")
    step, calls, together, migrate = migration.STEPS[1], [], threading.Barrier(3), migration.migrate
    monkeypatch.setitem(migration.STEPS, 1, lambda *arguments: calls.append(step(*arguments)))
    monkeypatch.setattr(migration, "migrate", lambda folder: (together.wait(60), migrate(folder)))
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(names_in, [first_format] * 3)) == [["Zoë", None, None, None]] * 3
    assert len(calls) == 1


def test_a_read_only_gallery_of_the_first_format_opens_and_stays_as_it_is(first_format, monkeypatch):
    for module in ("store", "database"):
        monkeypatch.setattr(f"reid_pipeline.gallery.{module}.is_read_only", lambda _: True)
    before = (first_format / "gallery.db").read_bytes()
    with open_store(first_format) as store:
        assert read_crops(store, read_results(store).person(1).tracklets)
    assert names_in(first_format) == ["Zoë", None, None, None]
    assert [path.read_bytes() for path in first_format.iterdir()] == [before]


def test_a_gallery_is_not_migrated_under_an_earlier_release_that_writes_to_it(first_format):
    with FileLock(first_format / ".lock"):
        assert names_in(first_format) == ["Zoë", None, None, None]
        with pytest.raises(ReidError, match="an earlier release"), open_store(first_format, decide=True):
            pass
    assert version_of(first_format) == 1
