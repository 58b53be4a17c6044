import sqlite3
from contextlib import closing

import pytest

from reid_pipeline import ReidError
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
