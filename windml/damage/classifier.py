"""The damage classifier."""

from __future__ import annotations

import warnings
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd
from sklearn.base import clone

from windml import weighting
from windml.arrays import Flags, Floats
from windml.core.model_file import Arrays, State
from windml.core.run import Run
from windml.damage import thresholds
from windml.datasets.images.decode import Images
from windml.errors import DataWarning, InputError, check_choice, check_range
from windml.vision.classifier import DEFAULT_NETWORK, ImageClassifier
from windml.vision.novelty import Familiarity
from windml.vision.recipe import Recipe
from windml.vision.samples.labelled import LabelledSet, check_count
from windml.vision.samples.labels import GivenLabels

if TYPE_CHECKING:
    from torch import nn

    from windml.damage.detector import DamageDetector
    from windml.vision.learners.examples import Examples, Learner
    from windml.vision.learners.teaching import Validation
    from windml.vision.networks.prepare import Preparation

SCREEN = {"network": "efficientnet_b0.ra_in1k", "image_size": 128}
MAX_SCREENED = 400  # Pixels. Larger tiles are so few that the default can see them all.
FAMILIAR_SHARE = 0.95


class DamageClassifier(ImageClassifier):
    """Tells kinds of blade damage from photos, and finds them in full-size ones.

    The default is a calibrated regression on a pretrained DINOv2 transformer.
    ``DamageClassifier.paper()`` trains LACB_ECBAM Net from scratch, as published.

    Parameters
    ----------
    network : str
        A name from ``timm.list_models()``, ``"shufflenet_v2_x1_0"``, or one of the paper's:
        ``"lacb_ecbam"``, or ``"alexnet"`` alone or with ``_ac``, ``_lac``, ``_cbam``, ``_ecbam``
        or ``_lac_ecbam``. The paper's networks are never pretrained.
    image_size, pretrained, recipe, class_weight, device, random_state
        As for `windml.vision.ImageClassifier`.
    preparation : {"default", "paper"}
        The second equalises, filters and crops each photo.
    sound : label, optional
        The class that means no damage. Names such as normal, background or no_oil are known.
    recall : float, optional
        The share of the damaged samples to flag. The threshold is set on the inner validation.

    Examples
    --------
    >>> from windml.damage import simulate_surfaces
    >>> images, labels = simulate_surfaces(12, size=32)
    >>> model = DamageClassifier("lacb_ecbam", image_size=32).set_params(epochs=1)
    >>> model.fit(images, labels).classes_.tolist()
    ['crack', 'erosion', 'normal']
    """

    screen_: DamageClassifier | None  # A quick model, which `inspect` asks first.
    familiar_: Familiarity | None  # What the damage in training looked like.
    _paper_settings: ClassVar = {
        "network": "lacb_ecbam",
        "preparation": "paper",
        "recipe": Recipe(20, 32, 0.001, "adam", decay=(0.65, 4), validation=0),
    }

    def __init__(
        self,
        network: str = DEFAULT_NETWORK,
        *,
        image_size: int = 224,
        pretrained: bool = True,
        recipe: Recipe | None = None,
        preparation: str = "default",
        sound: Hashable | None = None,
        recall: float | None = None,
        class_weight: weighting.ClassWeight = None,
        device: str = "auto",
        random_state: int | None = None,
    ) -> None:
        super().__init__(
            network,
            image_size=image_size,
            pretrained=pretrained,
            recipe=recipe,
            class_weight=class_weight,
            device=device,
            random_state=random_state,
        )
        self.preparation = preparation
        self.sound = sound
        self.recall = recall

    def inspect(self, photos: Images, **options: Any) -> pd.DataFrame:
        """Find damage in full-size photos.

        Parameters
        ----------
        photos : path or sequence
            Files, folders, PIL images or arrays.
        **options
            As for `inspect_flight`, which also keeps what a report needs.

        Returns
        -------
        pandas.DataFrame
            The findings, worst first, as in `Inspection`.
        """
        from windml.damage.inspection.flight import list_findings

        return list_findings(self, photos, **options)

    def general_detector(self) -> DamageDetector:
        """Return the model with which `inspect` looks for damage that this one never learned."""
        from windml.damage.detector import DamageDetector

        return DamageDetector.pretrained().set_params(device=self.device)

    def set_threshold(self, X: Images, y: GivenLabels, recall: float = 0.95) -> Self:
        """Set the threshold at which a share of the damaged validation images is flagged."""
        samples = self.source.list(X)
        probabilities, targets = self.predict_proba(samples), self.labels_.encode(y)
        check_count(targets, "labels", samples)
        self._reach(recall, probabilities, targets)
        if self.screen_:
            screen = self.screen_.set_params(sound=self.sound)
            screen.set_threshold(samples, self.labels_.name(targets), recall)
        return self

    def damage_columns(self, required: bool = False) -> Flags:
        """Mark the classes that are damage. If ``required``, refuse a model that has no other."""
        return thresholds.damage_columns(self.labels_, self.sound, required)

    def _make_network(self, outputs: int, pretrained: bool) -> nn.Module:
        from windml.damage.paper.networks import NETWORKS

        if self.network not in NETWORKS:
            return super()._make_network(outputs, pretrained)
        check_range("image_size", self.image_size, 67 if "alexnet" in self.network else 16)
        if self.recipe and self.recipe.frozen:
            raise InputError(f"{self.network} has no pretrained weights, so it cannot be frozen.")
        return NETWORKS[self.network](outputs)

    def _make_preparation(self, network: nn.Module) -> Preparation:
        from windml.damage.paper.prepare import PaperPhotos
        from windml.vision.networks import backbones

        check_choice("preparation", self.preparation, ("default", "paper"))
        default = super()._make_preparation(network)
        paper = self.preparation == "paper"
        return PaperPhotos(self.image_size, backbones.statistics(network)) if paper else default

    def _start(self, data: LabelledSet, seed: int) -> None:
        if self.recall is not None:
            check_range("recall", self.recall, 0.01, 1)
        thresholds.damage_columns(data.labels, self.sound, required=self.recall is not None)
        self.__dict__.pop("threshold_", None)
        self.screen_ = self.familiar_ = None
        super()._start(data, seed)
        size = self.source.describe(data.samples, self.input_shape_)["image_size"]
        probes = self.network == DEFAULT_NETWORK and self.pretrained and not self._recipe.epochs
        if probes and max(size) <= MAX_SCREENED:
            screen = clone(self).set_params(**SCREEN)
            with warnings.catch_warnings(action="ignore", category=DataWarning):
                self.screen_ = screen.fit(data.samples, data.labels.name(data.targets), data.groups)

    def _learn(self, examples: Examples, run: Run, learner: Learner | None) -> Validation | None:
        from windml.vision.learners.teaching import learn_familiarity

        held = super()._learn(examples, run, learner)
        if self.recall is not None:
            if held is None:
                raise InputError(
                    "recall needs validation samples. Set validation, or use set_threshold."
                )
            self._reach(self.recall, held.probabilities, held.targets)
        if self.screen_ is None and self.preparation != "paper":
            damaged = examples.targets @ self.damage_columns() > 0
            self.familiar_ = learn_familiarity(
                self.runtime_.module, examples, damaged, FAMILIAR_SHARE, run.device
            )
        return held

    def _reach(self, recall: float, probabilities: Floats, targets: Floats) -> None:
        damage = self.damage_columns(required=True)
        shared = thresholds.reach_recall(
            self.runtime_.edit(), recall, damage, probabilities, targets
        )
        if shared is not None:
            self.threshold_ = shared

    def _get_state(self) -> tuple[State, Arrays]:
        state, arrays = super()._get_state()
        screen, its_arrays = self.screen_.pack() if self.screen_ else (None, {})
        arrays |= {f"screen.{name}": array for name, array in its_arrays.items()}
        if self.familiar_:
            arrays |= self.familiar_.arrays()
        return {**state, "screen": screen}, arrays

    def _set_state(self, state: State, arrays: Arrays) -> None:
        self.screen_ = self.familiar_ = None
        super()._set_state(state, arrays)
        if state["screen"]:
            names = [name for name in arrays if name.startswith("screen.")]
            its_arrays = {name.removeprefix("screen."): arrays[name] for name in names}
            self.screen_ = self.unpack(state["screen"], its_arrays)
        if "familiar.limit" in arrays:
            self.familiar_ = Familiarity.from_arrays(arrays, self.n_features_out_)
