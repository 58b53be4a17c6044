from reid_pipeline.gallery import audit


def test_an_entry_that_was_cut_short_costs_no_other(tmp_path):
    audit.record(tmp_path, "search", photos=1)
    whole = (tmp_path / audit.AUDIT_LOG).read_bytes()
    for length in range(len(whole) - 1):
        (tmp_path / audit.AUDIT_LOG).write_bytes(whole + whole[:length])
        audit.record(tmp_path, "erase", name='{"time": ')
        assert [entry["action"] for entry in audit.entries(tmp_path)] == ["search", "erase"]
