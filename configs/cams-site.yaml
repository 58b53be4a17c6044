# A site with everything that the linker can be told. All of it is optional: see docs/guides/linking.md.
timezone: Europe/Zurich
cameras:
  - id: lobby-north
    source: recordings/lobby-north.mp4
    start: 2026-03-14 09:30:00
    ignore:                            # a poster of a person
      - [[20, 40], [160, 40], [160, 420], [20, 420]]
    ground_points:                     # pixels, and metres on a floor plan
      - {pixel: [310, 650], ground: [0, 0]}
      - {pixel: [1020, 640], ground: [4, 0]}
      - {pixel: [890, 380], ground: [4, 6]}
      - {pixel: [420, 385], ground: [0, 6]}
  - id: lobby-south
    source: recordings/lobby-south.mp4
    start: 2026-03-14 09:30:00
    clock_offset_s: -42                # this recorder runs 42 s fast
  - id: car-park
    source: recordings/car-park.mp4
    start: 2026-03-14 09:28:10
routes:
  - between: [lobby-north, lobby-south]
    overlap: true
  - between: [lobby-south, car-park]
    least_s: 20
    usual_s: 55
