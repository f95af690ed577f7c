"""The paper's training set and its comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.base import clone

from windml import metrics
from windml.core.devices import seeded
from windml.core.estimator import Setting
from windml.datasets.images.decode import ImageLike, list_images, open_image
from windml.datasets.labels.masks import read_masks
from windml.errors import InputError, check_choice
from windml.icing.detector import IceDetector
from windml.icing.paper.cyclegan import CycleGAN
from windml.icing.park import BACKGROUND, BLADE, ICE, Park
from windml.icing.prepare import ROTATION
from windml.icing.synthesis.synthesizer import IceSynthesizer
from windml.vision.evaluation import evaluate

NETWORKS = ("mobilenetv2_100.ra_in1k", "vgg19.tv_in1k", "legacy_xception.tf_in1k")
METHODS = ("none", "cyclegan", "style")
BACKGROUNDS, SOURCE_BLADES, TARGET_BLADES, SOURCE_ICE = 150, 20, 50, 70


@dataclass
class Comparison:
    """The result of `compare_methods`.

    Attributes
    ----------
    table : pandas.DataFrame
        ``target``, ``network``, ``frozen``, ``synthesis``, ``macro_f1`` and ``accuracy``.
    confusion : list of pandas.DataFrame
        The confusion matrix for each of its rows.

    Examples
    --------
    >>> Comparison(pd.DataFrame(), []).confusion
    []
    """

    table: pd.DataFrame
    confusion: list[pd.DataFrame]


def paper_training_set(
    source: Park,
    target: Park,
    synthetic: Sequence[ImageLike] = (),
    *,
    per_class: int = 400,
    random_state: int = 42,
) -> tuple[list[ImageLike], list[str]]:
    """Put together the paper's training images and labels.

    They are 150 of the target's backgrounds; 20 of the source's blades and 50 of the target's;
    70 of the source's iced blades; and the synthetic images, without which this is its "no
    adaptation". Rotated copies bring the real blades and the real ice to ``per_class`` each.

    Examples
    --------
    >>> from windml.icing import simulate_park
    >>> images, labels = paper_training_set(simulate_park(2), simulate_park(2), per_class=5)
    >>> labels.count("ice"), labels.count("background")
    (5, 2)
    """
    blades = list_images(source.blades)[:SOURCE_BLADES] + list_images(target.blades)[:TARGET_BLADES]
    images = list_images(target.background)[:BACKGROUNDS]
    labels = [BACKGROUND] * len(images)
    for label, real in ((BLADE, blades), (ICE, list_images(source.ice)[:SOURCE_ICE])):
        if not real:
            raise InputError(f"The paper's training set needs {label} images, and there are none.")
        with seeded(random_state):
            turned = [
                ROTATION(_thumbnail(real[n % len(real)])) for n in range(len(real), per_class)
            ]
        images += [*real, *turned]
        labels += [label] * (len(real) + len(turned))
    return [*images, *synthetic], labels + [ICE] * len(synthetic)


def _thumbnail(image: ImageLike) -> Image.Image:
    photo = open_image(image, at_least=512).copy()
    photo.thumbnail((512, 512))
    return photo


def compare_methods(
    parks: Mapping[str, Park],
    *,
    networks: Sequence[str] = NETWORKS,
    frozen: Sequence[bool] = (True, False),
    methods: Sequence[str] = METHODS,
    full_size: bool = False,
    synthesizer: IceSynthesizer | None = None,
    cyclegan: CycleGAN | None = None,
    n_synthetic: int | None = None,
    random_state: int = 42,
    **settings: Setting,
) -> Comparison:
    """Run the paper's experiment, with each of two parks as the target of the other.

    Parameters
    ----------
    parks : dict
        Two parks by name.
    networks, frozen, methods : sequence
        What to cross. The methods are ``"none"``, ``"cyclegan"`` and ``"style"``.
    full_size : bool
        Whether to use the paper's sizes, which need a GPU. Otherwise the classifiers see 96
        pixels for 6 epochs, style transfer takes 40 quick steps at 96 pixels, CycleGAN is a
        small one, and the sets are a quarter of the size.
    synthesizer, cyclegan : optional
        Models with other settings. A fitted CycleGAN is used as it is.
    n_synthetic : int, optional
        Iced images that each method makes.
    random_state : int
        Seed.
    **settings
        For `IceDetector.paper`.

    Examples
    --------
    >>> from windml.icing import simulate_park
    >>> parks = {"A": simulate_park(3), "B": simulate_park(3, random_state=1)}
    >>> quick = {"networks": ["resnet18.tv_in1k"], "frozen": [True], "image_size": 32}
    >>> compare_methods(parks, methods=["none"], **quick).table.target.tolist()
    ['A', 'B']
    """
    if len(parks) != 2:
        raise InputError(f"The experiment needs two parks; got {list(parks)}.")
    for method in methods:
        check_choice("Each method", method, METHODS)
    if synthesizer is None:
        synthesizer = IceSynthesizer.paper(random_state=random_state)
        if not full_size:
            synthesizer.set_params(method="quick", steps=40, size=96)
    if cyclegan is None:
        cyclegan = CycleGAN(random_state=random_state)
        if not full_size:
            cyclegan.set_params(image_size=64, width=16, blocks=3, epochs=20, batch_size=4)
    count, rows, confusion = n_synthetic or (200 if full_size else 50), [], []
    for (name, target), source in zip(parks.items(), reversed(list(parks.values())), strict=True):
        for method in methods:
            made = _synthesize(method, source, target, count, synthesizer, cyclegan)
            data = paper_training_set(
                source, target, made, per_class=2 * count, random_state=random_state
            )
            for network, fixed in product(networks, frozen):
                sizes = (
                    {"image_size": 299 if "xception" in network else 224}
                    if full_size
                    else {"image_size": 96, "epochs": 6}
                )
                how = {
                    "network": network,
                    "frozen": fixed,
                    "augmentation": None,
                    **sizes,
                    **settings,
                }
                model = IceDetector.paper(**how, random_state=random_state).fit(
                    *data, range(len(data[0]))
                )
                result = evaluate(model, target.test, target.test_labels)
                rows.append(
                    {
                        "target": name,
                        "network": network,
                        "frozen": fixed,
                        "synthesis": method,
                        **result.scores,
                    }
                )
                confusion.append(
                    metrics.confusion_matrix(target.test_labels, result.predictions["predicted"])
                )
    return Comparison(pd.DataFrame(rows), confusion)


def _synthesize(
    method: str,
    source: Park,
    target: Park,
    count: int,
    synthesizer: IceSynthesizer,
    cyclegan: CycleGAN,
) -> Sequence[ImageLike]:
    blades = list_images(target.blades)
    if method == "style":
        masks = read_masks(target.masks, blades)[:TARGET_BLADES]
        fitted = clone(synthesizer).fit(source.ice, source.ice_masks)
        return [image for image, _ in fitted.generate(blades[:TARGET_BLADES], masks, count)]
    if method == "cyclegan":
        if not cyclegan.__sklearn_is_fitted__():
            cyclegan = clone(cyclegan).fit(source.blades, source.ice)
        iced = cyclegan.transform(blades[:TARGET_BLADES])
        with seeded(0):
            turned = [ROTATION(_thumbnail(iced[n % len(iced)])) for n in range(len(iced), count)]
        return [*iced, *map(np.asarray, turned)][:count]
    return []
