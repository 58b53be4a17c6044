"""The peer: what one can assemble from Ultralytics, an embedder and SciPy without this project.

ByteTrack follows YOLO's detections in each <camera>.mp4 of SCENE, and every track is embedded three times a second.
Tracks become people by average-linkage clustering, which never joins two that one camera saw at the same time.
OUT gets a <camera>.txt in MOTChallenge format for each camera.

By default the peer is tuned as the libraries' manuals advise: it looks at five frames a second, never enlarges them,
and runs both networks in OpenVINO at the processor's best precision. Its first call converts the detector, so time
the second. With --stock it keeps their defaults: every frame at 640 pixels, the detector in PyTorch, and float32.
"""

import math
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist

from benchmarks.arguments import new_parser, run_script
from benchmarks.scenes import videos, write_boxes
from reid_pipeline.runtime.environment import core_count
from reid_pipeline.runtime.weights import appearing_whole, cache_folder, file_sha256

TUNED_FPS, EMBEDDINGS_PER_S = 5, 3
DETECTOR_SIDE, DETECTOR_STRIDE, PERSON_CLASS = 640, 32, 0
IMAGENET_MEAN, IMAGENET_STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]
JOINING_DISTANCE = 0.6
"""A cosine distance."""
NEVER = 1e9


@dataclass
class Track:
    camera: str
    frames: list[int] = field(default_factory=list)
    corners: list[np.ndarray] = field(default_factory=list)
    embeddings: list[np.ndarray] = field(default_factory=list)
    embedded_at: float = -math.inf

    def rows(self, person: int) -> np.ndarray:
        """Frame, person, x, y, width and height, with straight lines across the frames that were not looked at."""
        frames = np.arange(self.frames[0], self.frames[-1] + 1)
        x0, y0, x1, y1 = (np.interp(frames, self.frames, side) for side in np.transpose(self.corners))
        return np.column_stack([frames, np.full(len(frames), person), x0, y0, x1 - x0, y1 - y0])


class OnnxEmbedder:
    def __init__(self, path: Path, stock: bool) -> None:
        import openvino

        self._network = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"} if stock else {})
        shape = self._network.input().partial_shape
        self._size = shape[3].get_length(), shape[2].get_length()

    def embed(self, bgr_crops: list[np.ndarray]) -> np.ndarray:
        batch = cv2.dnn.blobFromImages(bgr_crops, 1 / 255, self._size, swapRB=True)
        vectors = self._network((batch - IMAGENET_MEAN) / IMAGENET_STD)[0]
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


class YoloTracker:
    def __init__(self, checkpoint: Path, stock: bool) -> None:
        import torch
        from ultralytics import YOLO

        self._stock, self._model = stock, YOLO(checkpoint if stock else _in_openvino(checkpoint), task="detect")
        # Ultralytics would keep PyTorch off one of the cores.
        self._model.add_callback("on_predict_start", lambda _: torch.set_num_threads(core_count()))

    def follow(self, video: Path) -> Iterator[tuple[int, float, Any]]:
        """For each frame that is looked at: its number from 1, the video's rate, and Ultralytics' result."""
        reader = cv2.VideoCapture(str(video))
        fps, *size = map(reader.get, (cv2.CAP_PROP_FPS, cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT))
        reader.release()
        every, side = 1, DETECTOR_SIDE
        if not self._stock:
            every = round(fps / TUNED_FPS) or 1
            side = min(side, DETECTOR_STRIDE * math.ceil(max(size) / DETECTOR_STRIDE))
        results = self._model.track(
            video,
            stream=True,
            tracker="bytetrack.yaml",
            classes=[PERSON_CLASS],
            imgsz=side,
            rect=True,
            vid_stride=every,
            device="cpu",
        )
        for index, result in enumerate(results):
            yield (index + 1) * every, fps, result


def _in_openvino(checkpoint: Path) -> Path:
    from ultralytics import YOLO

    folder = cache_folder() / "peer" / f"{file_sha256(checkpoint)[:16]}_openvino_model"
    if not folder.exists():
        with appearing_whole(folder) as draft:
            # Ultralytics writes beside the checkpoint, and the user's folder is not ours to write in.
            copy = shutil.copy(checkpoint, draft.with_name("detector.pt"))
            shutil.move(YOLO(copy).export(format="openvino", dynamic=True), draft)
    return folder


def tracks_in(video: Path, tracker: YoloTracker, embedder: OnnxEmbedder) -> list[Track]:
    tracks: dict[int, Track] = {}
    for frame, fps, result in tracker.follow(video):
        boxes, waiting = result.boxes.numpy(), []
        for number, corners in zip(boxes.id, boxes.xyxy, strict=True) if boxes.is_track else ():
            track = tracks.setdefault(int(number), Track(video.stem))
            track.frames.append(frame)
            track.corners.append(corners)
            left, top, right, bottom = corners.clip(0).astype(int)
            crop = result.orig_img[top:bottom, left:right]
            if crop.size and frame - track.embedded_at >= fps / EMBEDDINGS_PER_S:
                track.embedded_at = frame
                waiting.append((track, crop))
        if waiting:
            for (track, _), vector in zip(waiting, embedder.embed([crop for _, crop in waiting]), strict=True):
                track.embeddings.append(vector)
    return [track for track in tracks.values() if track.embeddings]


def cluster(tracks: list[Track], joining_distance: float) -> list[int]:
    """The person of each track, from 1."""
    if len(tracks) < 2:
        return [1] * len(tracks)
    distances = pdist([np.mean(track.embeddings, 0) for track in tracks], "cosine").clip(0)
    cameras, starts, ends = map(np.array, zip(*((t.camera, t.frames[0], t.frames[-1]) for t in tracks), strict=True))
    a, b = np.triu_indices(len(tracks), 1)
    distances[(cameras[a] == cameras[b]) & (np.maximum(starts[a], starts[b]) <= np.minimum(ends[a], ends[b]))] = NEVER
    return fcluster(linkage(distances, "average"), joining_distance, "distance").tolist()


def main() -> None:
    parser = new_parser(__doc__)
    parser.add_argument("scene", type=Path, metavar="SCENE")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--detector", type=Path, required=True, help="an Ultralytics checkpoint, such as yolo11n.pt")
    parser.add_argument("--embedder", type=Path, required=True, help="an ONNX file from `reid-pipeline models export`")
    parser.add_argument("--stock", action="store_true")
    parser.add_argument("--distance", type=float, default=JOINING_DISTANCE, help="up to which tracks are joined")
    arguments = parser.parse_args()
    for model in (arguments.detector, arguments.embedder):
        if not model.is_file():
            parser.error(f"{model} is not a file")
    cameras = videos(arguments.scene)
    embedder = OnnxEmbedder(arguments.embedder, arguments.stock)
    tracker = YoloTracker(arguments.detector, arguments.stock)
    tracks = [track for video in cameras for track in tracks_in(video, tracker, embedder)]
    rows = {video.stem: [np.zeros((0, 6))] for video in cameras}
    for track, person in zip(tracks, cluster(tracks, arguments.distance), strict=True):
        rows[track.camera].append(track.rows(person))
    arguments.out.mkdir(parents=True, exist_ok=True)
    for camera, own in rows.items():
        write_boxes(np.concatenate(own), arguments.out / f"{camera}.txt")


if __name__ == "__main__":
    run_script(main)
