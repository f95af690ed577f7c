"""Ice moves with the blade. Marks that stay where they are while it moves are on the lens."""

from collections import deque

from windml.arrays import Flags
from windml.icing.judgement import Judgement
from windml.icing.park import ICE

MEMORY = 12  # Iced frames.
STAYED, MOVED = 0.5, 0.35  # The least overlap of the marks, and the most of the blades.


class LensWatch:
    """Collects the rows of the frames whose ice is on the lens, in ``stuck``."""

    def __init__(self) -> None:
        self.stuck: set[int] = set()
        self._recent: deque[tuple[int, Flags, Flags]] = deque(maxlen=MEMORY)

    def see(self, row: int, found: Judgement) -> None:
        """Compare a frame with the iced ones before it."""
        if found.label != ICE or found.marks is None:
            return
        step = 1 + len(found.marks) // 300
        blade, ice = (found.marks[::step, ::step] == mark for mark in (1, 2))
        for earlier, its_blade, its_ice in self._recent:
            alike = its_ice.shape == ice.shape and _overlap(ice, its_ice) > STAYED
            # A blade that is all ice leaves nothing by which to tell that it has moved.
            if alike and min(blade.sum(), its_blade.sum()) > ice.sum():
                self.stuck |= {row, earlier} if _overlap(blade, its_blade) < MOVED else set()
        self._recent.append((row, blade, ice))


def _overlap(one: Flags, other: Flags) -> float:
    return float((one & other).sum() / max((one | other).sum(), 1))
