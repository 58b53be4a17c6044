import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import inspect

import reid_pipeline
from reid_pipeline import ReidError
from reid_pipeline.gallery import schema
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


def test_a_migration_happens_whole_or_not_at_all(first_format, monkeypatch):
    version, steps = schema.FORMAT_VERSION, ["ALTER TABLE crops ADD extra INTEGER DEFAULT 7", "NOT SQL"]
    monkeypatch.setattr(schema, "FORMAT_VERSION", version + 1)
    monkeypatch.setitem(schema.MIGRATIONS, version, steps)
    with pytest.raises(ReidError, match="syntax"), open_store(first_format):
        pass
    steps.pop()
    for _ in range(2):
        with open_store(first_format) as store:
            assert store.db.exec_driver_sql("SELECT extra FROM crops").scalar() == 7
