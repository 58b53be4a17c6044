import threading

import numpy as np

from reid_pipeline.config.settings import Analysis
from reid_pipeline.core.records import Recording
from reid_pipeline.video.reader import open_reader


def ramp(count):
    """Frame i has the grey level 2i, so that a frame tells which it is."""
    return [np.full((64, 96, 3), 2 * index, np.uint8) for index in range(count)]


def read(source, **settings):
    recording = source if isinstance(source, Recording) else Recording("a", source, source.name, 0, "", **settings)
    reader = open_reader(recording, Analysis(), threading.Event(), hashing=True)
    return list(reader), reader.coverage
