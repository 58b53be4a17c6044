from urllib.parse import quote, unquote, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

import reid_pipeline
from reid_pipeline.config.settings import Camera
from reid_pipeline.config.stream_address import split_credentials
from reid_pipeline.gallery.relinking import adopt, form_opinion
from reid_pipeline.gallery.results import read_results
from reid_pipeline.gallery.store import open_store
from reid_pipeline.video.stream import StreamClock
from tests.gallery.made_up import MadeUp


@given(st.text("ab#/@:?&= +é", max_size=10), st.booleans())
def test_any_pasted_password_is_taken_out_and_sent_whole(text, escaped):
    password = f"Z{text}Z"
    camera = Camera(id="a", source=f"rtsp://jo.e:{quote(password, safe='') if escaped else password}@host:554/a?b=1")
    assert camera.source == "rtsp://host:554/a?b=1" and "Z" not in camera.model_dump_json() + repr(camera)
    address = camera.stream_address()
    assert unquote(urlsplit(address.with_credentials()).password) == password
    assert "Z" not in address.redact(f"{password} failed at {address.with_credentials()}") + repr(address)


def test_a_password_in_the_query_is_taken_out():
    address = Camera(id="a", source="http://host/flv?user=jo&password=s3%23t&x=1").stream_address()
    assert (address.shown, address.password) == ("http://host/flv?user=jo&password={password}&x=1", "s3#t")
    assert address.with_credentials() == "http://host/flv?user=jo&password=s3%23t&x=1"


@pytest.mark.parametrize("source", ["file:///etc/passwd", "rtsp://host/a@b", "http://h/?pwd=a&token=b"])
def test_other_and_unclear_addresses_are_refused(source):
    with pytest.raises(ValueError, match=r"starts with|cannot tell"):
        split_credentials(source)


@pytest.mark.parametrize("rate", [0.9995, 1.0005])
def test_the_clock_follows_this_machine_through_drift_jitter_and_a_reset(rate):
    clock = StreamClock()
    for number in range(36_000):
        true_s, stamp_s = 1e9 + number, (number % 20_000) * rate
        clock.arrived(stamp_s, true_s + 0.2 * (number % 3), waited=True)
        assert clock.time_s(stamp_s) == pytest.approx(true_s, abs=0.45) or 20_000 <= number < 20_010


def test_linking_only_the_latest_keeps_everyone_and_their_ids(tmp_path):
    site = MadeUp(tmp_path)
    site.crowd("ab", 30)
    before = [(person.id, len(person.sightings)) for person in site.link().people]
    with open_store(tmp_path, write=True) as store:
        changes = adopt(store, form_opinion(store, latest=40))
        assert [(person.id, len(person.sightings)) for person in read_results(store).people] == before
    assert not changes.seen and not changes.merged


@pytest.mark.parametrize(
    "source",
    ["rtsp:/jo:SECRET@host/a", "rtsp//jo:SECRET@host", "jo:SECRET@host/a", "rtsp://host/a password:SECRET"],
)
def test_a_mistyped_address_is_refused_without_quoting_it(tmp_path, source):
    (tmp_path / "cams.yaml").write_text(f"cameras:\n- id: a\n  source: {source}\n")
    for arguments in ({"cameras": tmp_path / "cams.yaml"}, {"folder": source}):
        with pytest.raises(reid_pipeline.ReidError) as raised:
            reid_pipeline.run(**arguments)
        assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize(("tail", "password"), [("X_channel=1_stream=0.sdp", "X"), ("a&b&c=1", "a&b")])
def test_where_an_inline_password_ends(tail, password):
    shown, _, found = split_credentials(f"rtsp://host/user=jo_password={tail}")
    assert found == password and shown.endswith("{password}" + tail.removeprefix(password))
