# reid-pipeline run --cameras cams.yaml
# Paths are relative to this file. docs/reference/cameras-file.md lists every setting.
timezone: Europe/Zurich
cameras:
  - id: entrance
    source: recordings/entrance        # a folder of videos, timed by their names
  - id: hall
    source: recordings/hall.mp4        # or one video
    start: 2026-03-14 09:30:00         # the time of its first frame
  - id: yard
    source: recordings/recorder        # or a folder that a recorder's cameras share
    channel: D03
    aspect: 16:9                       # stored at half its width
  - id: stairs
    source: recordings/four-views.mp4
    crop: [960, 0, 1920, 540]          # one part of the picture: left, top, right, bottom
