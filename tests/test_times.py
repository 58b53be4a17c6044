from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reid_pipeline.config.settings import Analysis
from reid_pipeline.core.times import name_regex, parse_limit, parse_time

MOMENT = datetime(2026, 3, 14, 21, 30)


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-14 21:30:00",
        "2026-03-14T21:30",
        "2026/3/14 9:30 PM",
        "14.03.2026 21:30",
        "14/03/2026, 21:30:00",
        "3/14/2026 9:30:00\u202fp.m.",
        "14 March 2026 21:30",
        "14-Mar-2026 21:30",
        "Saturday, March 14th, 2026 at 9:30pm",
        "20260314213000",
        "20260314_213000",
    ],
)
def test_ordinary_spellings_give_one_time(text):
    assert parse_time(text) == MOMENT


@pytest.mark.parametrize(("zone", "hours"), [("Z", 0), (" UTC", 0), ("+01:00", 1), (" -0530", -5.5), ("+02", 2)])
def test_an_offset_is_kept(zone, hours):
    assert parse_time(f"2026-03-14 21:30:00{zone}") == MOMENT.replace(tzinfo=timezone(timedelta(hours=hours)))


@pytest.mark.parametrize(
    "text", ["03/04/2026 09:30", "12:30:00", "2026-03-14", "2026-02-30 09:30", "2026-03-14 9:30 CST"]
)
def test_a_doubtful_time_is_refused(text):
    with pytest.raises(ValueError, match="like 2026-03-14 09:30:00"):
        parse_time(text)


@given(st.datetimes(datetime(1990, 1, 1), datetime(2090, 1, 1), timezones=st.sampled_from([None, UTC])))
def test_iso_times_survive(moment):
    assert parse_time(moment.isoformat()) == moment


@pytest.mark.parametrize(
    ("text", "limit"),
    [("90", 90), ("90s", 90), ("1h30m", 5400), ("+1:30", 90), ("+1:00:05", 3605), ("20260314", datetime(2026, 3, 14))],
)
def test_limits(text, limit):
    analysis = Analysis(since=text)
    assert analysis.since == limit
    assert Analysis.model_validate(analysis.model_dump(mode="json")) == analysis


@pytest.mark.parametrize("text", ["09:30", "-5", "soon", "", "nan"])
def test_a_limit_that_could_mean_two_things_or_none_is_refused(text):
    with pytest.raises(ValueError, match="or as an offset"):
        parse_limit(text)


@given(st.text("%YmdHMq-*([\\. ", max_size=8))
def test_any_pattern_compiles_or_is_refused(extra):
    try:
        assert name_regex(f"%Y%m%d%H%M{extra}").groups >= 5
    except ValueError as error:
        assert "%Y" in str(error)
