"""Train the shipped blade segmenter: ``python -m benchmarks.blades.rebuild``."""

from copy import copy
from importlib import resources

from benchmarks.blades.photos import CLOSE_UPS, PARKS, masked_photos
from windml.vision import BladeSegmenter


def learn_close_ups(seed):
    """Train on the close-ups, with drawn turbines. The folds of the benchmark share this stage."""
    model = BladeSegmenter("blades.imagenet", steps=3600, random_state=seed)
    return model.fit(*zip(*masked_photos(CLOSE_UPS), strict=True))


def learn_parks(first_stage, parks):
    """Return a copy that has also trained on whole turbines. They are few, so each counts twice."""
    photos = masked_photos(CLOSE_UPS) + 2 * masked_photos(parks)
    model = copy(first_stage).set_params(steps=1000).partial_fit(*zip(*photos, strict=True))
    return model.set_params(**BladeSegmenter().get_params())


def main():
    """Replace the file in the package."""
    model = learn_parks(learn_close_ups(seed=0), PARKS)
    model.trained_on_ = {"frames": len(masked_photos()), "sets": [*CLOSE_UPS, *PARKS]}
    model.save(resources.files("windml.vision") / "segmentation/pretrained.windml")


if __name__ == "__main__":
    main()
