"""Train the shipped ice finder: ``python -m benchmarks.ice_finder``.

Whatever the icing benchmarks score is left out: site B, the test side of site A, whole farms of
``fans``, the fixed camera, and the photos that give the test's ice.
"""

import numpy as np

from benchmarks import damage_sets, icing_test_set
from benchmarks.winter.real import fans_farms
from windml import icing

STEPS = 5000
SITE_WEIGHT = 5  # Its frames are few, and alone show whole turbines.


def frost():
    """Return a synthesizer with the textures of the frost photos, whole and in parts."""
    names = icing_test_set.ICE["train"]
    pairs = zip(names, icing_test_set.ice_photos("train"), strict=True)
    photos = [photo for name, photo in pairs if name.startswith("frost/")]
    parts = [
        photo.crop(np.multiply(photo.size * 2, box).tolist())
        for photo in photos
        for box in ((0, 0, 1, 1), (0, 0, 0.4, 0.4), (0.5, 0.5, 1, 1))
    ]
    return icing.IceSynthesizer(random_state=0).fit(parts)


def clean_blades():
    """Return photos and their masks. Those of the close-ups are the shipped segmenter's."""
    site = icing_test_set.frames().query("site == 'envA' and side == 'train'")
    photos = SITE_WEIGHT * list(site.image)
    masks = SITE_WEIGHT * icing.read_masks(site["mask"], site.image)
    close = [*fans_farms()[0], *damage_sets.iliad().query("not dtu").path.unique()]
    for photo, mask in zip(close, icing.BladeSegmenter.pretrained().predict(close), strict=True):
        if mask.mean() > 0.01:
            photos.append(photo)
            masks.append(mask)
    return photos, masks


def main():
    """Replace the file in the package."""
    photos, masks = clean_blades()
    model = icing.IceFinder(steps=STEPS, pretrained_ice=False, random_state=0)
    model.fit(photos, frost(), masks).set_params(**icing.IceFinder().get_params()).save_shipped()


if __name__ == "__main__":
    main()
