"""Mend single damaged timestamps, which would otherwise move all that follows by hours."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress

import av

LOOK_AHEAD = 24
FAR_S = 10.0


def without_strays(packets: Iterable[av.Packet], tick_s: float) -> Iterator[av.Packet]:
    """After a true jump the stamps stay at the new time. After a stray one they carry on from the old."""
    ahead: deque[av.Packet] = deque()
    # Frames are reordered, so one from before a true jump can follow one from after it.
    behind = {name: deque[int](maxlen=LOOK_AHEAD) for name in ("dts", "pts")}

    def near(stamp: int, others: Iterable[int | None]) -> bool:
        return any(other is not None and abs(other - stamp) * tick_s <= FAR_S for other in others)

    def mended(packet: av.Packet) -> av.Packet:
        for name, recent in behind.items():
            if (stamp := getattr(packet, name)) is not None:
                if recent and abs(recent[-1] - stamp) * tick_s > FAR_S and not near(stamp, recent):
                    coming = [getattr(each, name) for each in ahead]
                    if near(recent[-1], coming) and not near(stamp, coming):
                        setattr(packet, name, stamp := recent[-1] + 1)
                recent.append(stamp)
        return packet

    with suppress(av.FFmpegError):  # The unread rest is reported against the header's duration.
        for packet in packets:
            if packet.size:
                ahead.append(packet)
            if len(ahead) > LOOK_AHEAD:
                yield mended(ahead.popleft())
    while ahead:
        yield mended(ahead.popleft())
