"""One frame's answer, from either kind of icing model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from windml.icing.park import UNUSABLE

OUTLINE = (255, 80, 0)


@dataclass(frozen=True)
class Judgement:
    """What a model finds in one frame.

    Attributes
    ----------
    label : str
        ``"background"``, ``"blade"``, ``"ice"`` or ``"unusable"``.
    p_ice, share : float
        The probability of ice, and the iced share of the blade. NaN where unknown.
    note : str
        Why the frame is unusable.
    marks : numpy.ndarray, optional
        For each pixel, 1 for the blade and 2 for ice. A classifier gives none.

    Examples
    --------
    >>> found = Judgement("ice", 0.9, 0.5, marks=np.tri(40, dtype=np.uint8) * 2)
    >>> found.outline(Image.new("RGB", (40, 40))).getpixel((21, 20))
    (255, 80, 0)
    """

    label: str = UNUSABLE
    p_ice: float = np.nan
    share: float = np.nan
    note: str = ""
    marks: NDArray[np.uint8] | None = None

    def outline(self, frame: Image.Image) -> Image.Image:
        """Return a copy of the frame, or of a resized one, with a line round its ice."""
        drawn = frame.convert("RGB")
        if self.marks is not None:
            ice = Image.fromarray(self.marks == 2).convert("L").resize(frame.size, 4)
            inside = ice.point(lambda level: 255 * (level > 60))
            line = np.asarray(inside.filter(ImageFilter.MaxFilter(5))) > np.asarray(inside)
            drawn.paste(OUTLINE, Image.fromarray(line))
        return drawn
