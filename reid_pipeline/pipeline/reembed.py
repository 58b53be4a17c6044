"""Move a gallery to new weights, from its stored crops."""

import logging
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np

from reid_pipeline.config.settings import Analysis
from reid_pipeline.core.errors import ReidError
from reid_pipeline.core.records import STEP, Crop, ModelRecord, Tracklet
from reid_pipeline.gallery import audit, next_embeddings
from reid_pipeline.gallery.crops import count_crops, read_crops
from reid_pipeline.gallery.index_files import delete_index, index_lock
from reid_pipeline.gallery.kept_people import keep_people, release_people
from reid_pipeline.gallery.relinking import adopt, form_opinion
from reid_pipeline.gallery.retention import apply_retention
from reid_pipeline.gallery.store import BusyStoreError, Store, open_store
from reid_pipeline.gallery.tracklets import count_tracklets, read_origins, tracklet_ids
from reid_pipeline.pipeline.observe import embed_crops
from reid_pipeline.pipeline.progress import progress_display
from reid_pipeline.reid.catalog import replaces
from reid_pipeline.reid.embedder import Embedder

log = logging.getLogger(__name__)

TRACKLETS_AT_ONCE = 32
NOTE = "What was seen before the move to these weights was embedded again from its stored crops."


@contextmanager
def moved_gallery(
    folder: Path, weights: str | Path, device: str, precision: str | None, progress: bool
) -> Iterator[Store]:
    """Yields a reader of the moved gallery, while other commands are still kept from writing."""
    apply_retention(folder)
    with _writer(folder) as store:
        analysis = store.site.analysis.overridden(embedder=weights, device=device, precision=precision)
        earlier = store.fact("models")["embedder"]["fingerprint"]
        store.commit()
        embedder = Embedder(analysis.embedder, analysis.device, analysis.precision)
        if embedder.record.fingerprint == earlier:
            log.info("%s has these weights already.", folder)
            _keep_location(store, analysis)
            store.commit()
        else:
            with _embedded_again(store, embedder, progress):
                _link_and_switch(store, embedder, analysis)
        with open_store(folder) as reader:
            yield reader
        next_embeddings.clear_up(store)


def follow_bundled_weights(folder: Path, named: str | Path | None, device: str, progress: bool) -> None:
    """If an update has replaced the bundled weights that made a gallery, move it to today's, with the same people."""

    def is_outdated(store: Store) -> bool:
        models = store.fact("models")
        return bool(models) and replaces(named or store.site.analysis.embedder, models["embedder"]["fingerprint"])

    with open_store(folder) as reader:
        if not is_outdated(reader):
            return
    with open_store(folder, write=True) as store:
        if not is_outdated(store):
            return
        log.info("%s was made with an earlier release's weights, so its crops are embedded again, once.", folder)
        analysis = store.site.analysis.overridden(embedder=named)
        precision = "auto" if analysis.precision == "fp16" and device == "cpu" else analysis.precision
        embedder = Embedder(analysis.embedder, device, precision)
        with _embedded_again(store, embedder, progress), index_lock(folder):
            _switch(store, embedder, analysis)
            keep_people(store)
            store.commit()
        next_embeddings.clear_up(store)


@contextmanager
def _embedded_again(store: Store, embedder: Embedder, progress: bool) -> Iterator[None]:
    """Within this the new embeddings are ready to take over."""
    if store.site.analysis.embed_frames == "all":
        log.warning("This run embedded every frame, but only its few stored crops can be embedded again.")
    details = {"former": store.fact("models")["embedder"]["fingerprint"], "embedder": embedder.record.fingerprint}
    audit.record(store.folder, "reembed_started", **details)
    _embed_all(store, embedder, progress)
    yield
    audit.record(store.folder, "reembed", **details)


@contextmanager
def _writer(folder: Path) -> Iterator[Store]:
    with ExitStack() as stack:
        try:
            store = stack.enter_context(open_store(folder, write=True))
        except BusyStoreError as error:
            raise ReidError(
                f"another reid-pipeline command is writing to {folder}. If it is a live run, stop it with Ctrl-C or "
                "SIGTERM, repeat this command, and then start it again without naming an embedder"
            ) from error
        yield store


def _embed_all(store: Store, embedder: Embedder, progress: bool) -> None:
    last_id = next_embeddings.begin(store, embedder.record)
    left, total = count_crops(store, last_id), count_crops(store)
    vectors = left + count_tracklets(store, last_id)
    needed = next_embeddings.bytes_needed(store, vectors, embedder.spec.embedding_width)
    store.commit()
    if last_id:
        log.info("Carrying on an interrupted move: %d of %d crops are left.", left, total)
    _check_room(store.folder, needed)
    with progress_display(progress) as bars:
        bar = bars.add_task("Stored crops", total=total, completed=total - left)
        _embed_rest(store, embedder, partial(bars.advance, bar))
    store.commit()


def _embed_rest(store: Store, embedder: Embedder, advance: Callable[[int], None] = lambda _: None) -> None:
    """It ends within the transaction that found nothing left. Between batches, any command may expire tracklets."""
    last_id = next_embeddings.begin(store, embedder.record)
    while ids := tracklet_ids(store, last_id, TRACKLETS_AT_ONCE).tolist():
        seen = _read(store, ids)
        embed_crops(list(seen.values()), embedder)
        if remaining := {key: seen[key][1] for key in read_origins(store, ids)}:
            next_embeddings.add(store, remaining)
        advance(sum(len(tracklet.crops) for _, tracklet in seen.values()))
        last_id = ids[-1]


def _check_room(folder: Path, needed: int) -> None:
    """A database does not shrink again, so a move that filled the disk would leave it full."""
    if needed > (free := shutil.disk_usage(folder).free):
        raise ReidError(
            f"the new embeddings need {needed / 1e6:,.1f} MB beside the old ones, and the disk of {folder} "
            f"has {free / 1e6:,.1f} MB free"
        )


def _read(store: Store, ids: list[int]) -> dict[int, tuple[str, Tracklet]]:
    """By id, these tracklets and their cameras, with only what embedding needs."""
    origins = read_origins(store, ids)
    seen = {
        key: (row.camera, Tracklet(row.number, None, 0.0, np.zeros(0, STEP), [], infrared=row.infrared))
        for key, row in origins.items()
    }
    crops = read_crops(store, seen)
    store.commit()
    for crop in crops:
        seen[crop.tracklet][1].crops.append(Crop(crop.offset_s, crop.quality, crop.pixels()))
    return seen


def _link_and_switch(store: Store, embedder: Embedder, analysis: Analysis) -> None:
    """Embeddings, their embedder's record and links change in one transaction. Linking itself holds up nobody."""
    with open_store(store.folder) as reader:
        next_embeddings.show_to(reader)
        _keep_record(reader, embedder.record)
        opinion = form_opinion(reader)
    with index_lock(store.folder):
        _note_former(store)
        _switch(store, embedder, analysis)
        adopt(store, opinion)
        store.commit()


def _switch(store: Store, embedder: Embedder, analysis: Analysis) -> None:
    """The caller holds the index's lock, and commits."""
    _embed_rest(store, embedder)  # A tracklet whose beginning has expired meanwhile has a new id.
    next_embeddings.switch(store)
    _keep_record(store, embedder.record)
    _keep_location(store, analysis)
    delete_index(store.folder)  # Before the commit, so that no crash leaves it beside the new embeddings.


def _note_former(store: Store) -> None:
    former = store.fact("models")["embedder"]["fingerprint"]
    store.set_fact("former_embedders", [*store.fact("former_embedders", []), former])


def _keep_record(store: Store, embedder: ModelRecord) -> None:
    store.set_fact("models", store.fact("models") | {"embedder": asdict(replace(embedder, note=NOTE))})
    release_people(store)


def _keep_location(store: Store, analysis: Analysis) -> None:
    site = store.fact("site")
    store.set_fact("site", site | {"analysis": site["analysis"] | {"embedder": analysis.embedder}})
