"""Running the network over a photo's views."""

import numpy as np
from PIL import Image

from windml.arrays import Flags, Floats
from windml.core.runtime import Predictor
from windml.damage.detection.merging import Rules, merge
from windml.damage.detection.views import cut_view, plan_views

BATCH = 32
EVERYWHERE = np.ones((1, 1), bool)


def find_boxes(
    predict: Predictor,
    photo: Image.Image,
    blade: Flags | None,
    rules: Rules,
    threshold: float | None,
) -> Floats:
    """Return what `merge` does for a photo. With no blade, all of it is searched."""
    blade = EVERYWHERE if blade is None else blade
    searched = blade | ~rules.on_blade.all()
    views = plan_views(np.array(photo.size, np.float32), searched, np).astype(np.float32)
    batches = [views[:1], *(views[at : at + BATCH] for at in range(1, len(views), BATCH))]
    found = [predict([np.stack([cut_view(photo, view) for view in some])])[0] for some in batches]
    return merge(np.concatenate(found), views, blade, rules, np, threshold)
