"""HOTA, IDF1, and the precision and recall of links, with all cameras as one sequence.

TrackEval is the reference, and the tests compare with it. It is no dependency because it installs a second OpenCV.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from reid_pipeline.core.geometry import ious
from reid_pipeline.core.pairs import grouped
from reid_pipeline.core.records import Floats, Ints
from reid_pipeline.scoring.labels import Labels

HOTA_IOUS = np.arange(0.05, 0.99, 0.05)
DISTRACTOR_IOU = 0.5


@dataclass(frozen=True)
class Scores:
    """In percent. The link figures are None where there is no pair of boxes to count."""

    idf1: float
    hota: float
    link_precision: float | None
    link_recall: float | None
    people_true: int
    people_found: int


@dataclass(frozen=True)
class _Frame:
    camera: int
    true: Ints
    found: Ints
    iou: Floats


def score_labels(labels: dict[str, Labels], found: dict[str, Floats], least_iou: float) -> Scores:
    """As `score_tracks`, without the boxes that were found on distractors."""
    kept = {camera: _without_distractors(found[camera], own) for camera, own in labels.items()}
    return score_tracks({camera: own.people for camera, own in labels.items()}, kept, least_iou)


def score_tracks(truth: dict[str, Floats], found: dict[str, Floats], least_iou: float) -> Scores:
    """Both hold rows of frame, id, x, y, width, height for each camera. Only cameras in `truth` count."""
    tables = [[side[camera] for camera in truth] for side in (truth, found)]
    (true_ids, true_boxes), (found_ids, found_boxes) = (
        np.unique(np.concatenate(table)[:, 1], return_counts=True) for table in tables
    )
    frames = []
    for camera, (true, mine) in enumerate(zip(*tables, strict=True)):
        mine_in = grouped(mine[:, 0].astype(int))
        for number, rows in grouped(true[:, 0].astype(int)).items():
            if number in mine_in:
                a, b = true[rows], mine[mine_in[number]]
                ids = np.searchsorted(true_ids, a[:, 1]), np.searchsorted(found_ids, b[:, 1])
                frames.append(_Frame(camera, *ids, ious(_corners(a), _corners(b))))
    right, given = _linked_pairs(frames, least_iou)
    labelled = _across_cameras(
        Counter((camera, id) for camera, rows in enumerate(tables[0]) for id in rows[:, 1].tolist())
    )
    return Scores(
        idf1=_percent(_idf1(frames, true_boxes, found_boxes, least_iou)),
        hota=_percent(_hota(frames, true_boxes, found_boxes)),
        link_precision=_percent(right / given) if given else None,
        link_recall=_percent(right / labelled) if labelled else None,
        people_true=len(true_ids),
        people_found=len(found_ids),
    )


def _without_distractors(found: Floats, labels: Labels) -> Floats:
    """Labels of every class compete for a box, so one on a person who passes a distractor is kept."""
    kept, found_in = np.ones(len(found), bool), grouped(found[:, 0].astype(int))
    for number, rows in grouped(labels.boxes[:, 0].astype(int)).items():
        if number in found_in and labels.is_distractor[rows].any():
            iou = ious(_corners(labels.boxes[rows]), _corners(found[found_in[number]]))
            iou[iou < DISTRACTOR_IOU - 1e-9] = 0
            i, j = linear_sum_assignment(iou, maximize=True)
            kept[found_in[number][j]] = (iou[i, j] == 0) | ~labels.is_distractor[rows[i]]
    return found[kept]


def _idf1(frames: list[_Frame], true_boxes: Ints, found_boxes: Ints, least_iou: float) -> float:
    shared = np.zeros((len(true_boxes), len(found_boxes)))
    for frame in frames:
        shared[np.ix_(frame.true, frame.found)] += frame.iou >= least_iou
    right = shared[linear_sum_assignment(shared, maximize=True)].sum()
    return 2 * right / max(true_boxes.sum() + found_boxes.sum(), 1)


def _hota(frames: list[_Frame], true_boxes: Ints, found_boxes: Ints) -> float:
    """As defined by Luiten et al., IJCV 2021."""
    if not frames:
        return 0.0
    either = true_boxes[:, None] + found_boxes
    shared = np.zeros(either.shape)
    for frame in frames:
        rivalry = frame.iou.sum(0) + frame.iou.sum(1, keepdims=True) - frame.iou
        shared[np.ix_(frame.true, frame.found)] += frame.iou / np.maximum(rivalry, 1e-12)
    alignment = shared / (either - shared)
    pairs, overlaps = [], []
    for frame in frames:
        i, j = linear_sum_assignment(alignment[np.ix_(frame.true, frame.found)] * frame.iou, maximize=True)
        pairs.append(np.ravel_multi_index((frame.true[i], frame.found[j]), either.shape))
        overlaps.append(frame.iou[i, j])
    pair, overlap = np.concatenate(pairs), np.concatenate(overlaps)
    scores = []
    for least in HOTA_IOUS:
        which, matches = np.unique(pair[overlap >= least - 1e-9], return_counts=True)
        association = (matches**2 / (either.ravel()[which] - matches)).sum()
        scores.append(np.sqrt(association / (true_boxes.sum() + found_boxes.sum() - matches.sum())))
    return float(np.mean(scores))


def _linked_pairs(frames: list[_Frame], least_iou: float) -> tuple[int, int]:
    """Among pairs of correct boxes in two cameras that were given one id: how many show one person, and how many."""
    agreed, given = Counter[tuple[int, object]](), Counter[tuple[int, object]]()
    for frame in frames:
        for i, j in zip(*linear_sum_assignment(frame.iou, maximize=True), strict=True):
            if frame.iou[i, j] >= least_iou:
                agreed[frame.camera, (frame.true[i], frame.found[j])] += 1
                given[frame.camera, frame.found[j]] += 1
    return _across_cameras(agreed), _across_cameras(given)


def _across_cameras(boxes: Counter[tuple[int, object]]) -> int:
    """The pairs of boxes that share a label and not a camera, from counts by camera and label."""
    totals = Counter[object]()
    for (_, label), count in boxes.items():
        totals[label] += count
    return (sum(count**2 for count in totals.values()) - sum(count**2 for count in boxes.values())) // 2


def _corners(rows: Floats) -> Floats:
    return np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]])


def _percent(share: float) -> float:
    return round(100 * float(share), 1)
