# Live cameras, mixed with recordings. See docs/guides/live.md.
timezone: Europe/Zurich
cameras:
  - id: door
    source: rtsp://192.0.2.10:554/stream1
    username: viewer
    password_env: DOOR_PASSWORD
  - id: yard
    source: http://192.0.2.11/video.cgi?user={username}&pwd={password}
    username: viewer
    password_env: YARD_PASSWORD
  - id: gate
    source: rtsps://192.0.2.12:322/stream1
    certificate: gate.pem              # the camera's own, which no authority has signed
    rotate: 90                         # mounted on its side
  - id: desk
    source: /dev/video0
  - id: car-park
    source: recordings/car-park
