"""The classifier on which the three image domains build."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from windml import metrics, weighting
from windml.arrays import Array, Floats
from windml.core.estimator import Model, Setting
from windml.core.model_file import Arrays, State, take
from windml.core.run import Run
from windml.core.runtime import Runtime, wants_gpu
from windml.datasets.images.decode import ImageLike, Images
from windml.errors import InputError, check_range
from windml.files import PathLike
from windml.vision.labeller import Computer, Labeller
from windml.vision.recipe import Recipe
from windml.vision.samples.labelled import LabelledSet
from windml.vision.samples.labels import GivenLabels, Labels, choose, headline_scores
from windml.vision.shortcut import MAX_SAMPLES, WORTH_MAKING, Shortcut

if TYPE_CHECKING:  # Only training and explaining import torch.
    from torch import nn

    from windml.vision.learners.examples import Examples, Learner
    from windml.vision.learners.teaching import Validation
    from windml.vision.networks.pipeline import Pipeline
    from windml.vision.networks.prepare import Preparation

DEFAULT_NETWORK = "vit_small_patch14_dinov2.lvd142m"


class ImageClassifier(ClassifierMixin, Labeller):
    """Classifies photos with any of timm's networks.

    It joins a source of samples, a network with its preparation, a learner and a calibration.

    Parameters
    ----------
    network : str
        A name from ``timm.list_models()``.
    image_size : int
        The side of the square into which each image is squeezed.
    pretrained : bool
        Whether to start from downloaded weights. If they cannot be had, that is an error.
    recipe : Recipe, optional
        How to train. Without one, a pretrained network stays as it is, and a ridge
        regression learns from three of its depths.
    class_weight : {"log", "mean", "mix"} or dict, optional
        Weights, which tilt the probabilities towards rare classes.
    device : {"auto", "cpu", "cuda"}
        Where to compute.
    random_state : int, optional
        Seed.

    Attributes
    ----------
    classes_ : numpy.ndarray
        The classes, in the order of the probabilities.
    network_ : torch.nn.Module
        The trained network, which takes standardised images.
    history_ : pandas.DataFrame
        The loss in each epoch.

    Examples
    --------
    >>> images = np.random.default_rng(0).random((8, 32, 32, 3))
    >>> model = ImageClassifier("resnet18", image_size=32, pretrained=False).set_params(epochs=1)
    >>> model.fit(images, list("abababab")).predict_proba(images).shape
    (8, 2)
    """

    runtime_: Runtime[Pipeline]
    _groups = (Recipe,)
    _libraries = ("numpy", "torch", "timm")

    def __init__(
        self,
        network: str = DEFAULT_NETWORK,
        *,
        image_size: int = 224,
        pretrained: bool = True,
        recipe: Recipe | None = None,
        class_weight: weighting.ClassWeight = None,
        device: str = "auto",
        random_state: int | None = None,
    ) -> None:
        self.network = network
        self.image_size = image_size
        self.pretrained = pretrained
        self.recipe = recipe
        self.class_weight = class_weight
        self.device = device
        self.random_state = random_state

    def fit(
        self,
        X: Images,
        y: GivenLabels,
        groups: ArrayLike | None = None,
        *,
        checkpoint: PathLike | None = None,
        learner: Learner | None = None,
    ) -> Self:
        """Learn from labelled images.

        Parameters
        ----------
        X : sequence
            Paths, patches, PIL images or arrays.
        y : sequence
            A label for each; or a tuple of labels for each; or indicators on (image, class).
        groups : array-like, optional
            Each image's photo or turbine, which stays on one side of the inner validation. By
            default, copies of one photo are found and grouped.
        checkpoint : path, optional
            A file that is written after each epoch, and from which a killed run resumes.
        learner : callable, optional
            Another way to train the network than the recipe's, such as a distillation.
        """
        self._recipe.check()
        data = LabelledSet.gather(self.source, X, y, groups, Labels.learn(y))
        data.labels.check_spread(data.targets, data.groups)
        seed = self._draw_seed(checkpoint)
        run = self._start_run(seed, checkpoint, data.content())
        self._start(data, seed)
        self._train(data, run, learner)
        self.seen_ = np.unique(data.fingerprints)
        self.trained_on_ = {
            "samples": len(data.samples),
            "groups": int(data.groups.max()) + 1,
            "classes": data.class_counts(),
            **self.source.describe(data.samples, self.input_shape_),
        }
        return self

    score = Labeller.score  # In place of the mixin's, which knows no refusals.

    def explain(self, X: Images, label: Hashable | None = None) -> Floats:
        """Show by Grad-CAM where a class is seen; by default, each image's likeliest.

        Returns
        -------
        numpy.ndarray
            Heat from 0 to 1 on (image, row, column), over the image squeezed into a square.
        """
        from windml.vision.explain import grad_cam

        self.check_fitted()
        column = None if label is None else self.labels_.column(label)
        batches = self.source.decode(self.source.list(X), self.input_shape_, 8)
        return np.concatenate([grad_cam(self.runtime_.module, raw, column) for raw in batches])

    def set_params(self, **settings: Setting) -> Self:
        """Change settings. Those of the recipe go by their plain names too."""
        unfreezes = settings.get("frozen") is False and not {"epochs", "recipe"} & set(settings)
        if unfreezes and self.pretrained and self._recipe.epochs is None:
            raise InputError("To train the whole network, give epochs beside frozen=False.")
        return super().set_params(**settings)

    @property
    def network_(self) -> nn.Module:
        """The trained network."""
        return self.pipeline_.network

    @property
    def pipeline_(self) -> Pipeline:
        """The network with its preparation and calibration."""
        return self.runtime_.lend()

    @property
    def n_features_out_(self) -> int:
        """The number of features that `analyse` gives."""
        head = [w for name, w in self.runtime_.weights.items() if name.startswith("network.head")]
        return int(head[-2].shape[1])

    @property
    def _recipe(self) -> Recipe:
        return self.recipe or Recipe(epochs=None)

    def _setting_groups(self) -> dict[str, Setting]:
        return {"recipe": self._recipe}

    def _make_network(self, outputs: int, pretrained: bool) -> nn.Module:
        from windml.vision.networks import backbones

        stays = self.pretrained and self._recipe.epochs is None
        probes = stays and self.network != backbones.SHUFFLENET
        kind = backbones.Probe if probes else backbones.Backbone
        return kind(self.network, outputs, self.image_size, pretrained)

    def _make_preparation(self, network: nn.Module) -> Preparation:
        from windml.vision.networks import backbones, prepare

        check_range("image_size", self.image_size, 16, 2048)
        return prepare.Photos(self.image_size, backbones.statistics(network))

    def new_pipeline(self, pretrained: bool, seed: int) -> Pipeline:
        """Build an untrained pipeline for the model's classes."""
        from windml.core.devices import seeded
        from windml.vision.networks.pipeline import Pipeline

        with seeded(seed):
            network = self._make_network(len(self.classes_), pretrained)
        preparation = self._make_preparation(network)
        return Pipeline(preparation, network, len(self.classes_), self.labels_.multilabel)

    def _builder(self, pretrained: bool, seed: int = 0) -> Callable[[], Pipeline]:
        """Return a way to make the pipeline, on which later changes of settings have no effect."""
        snapshot = copy.copy(self)
        for name, value in vars(self).items():
            # An earlier fit's parts, which would be kept alive.
            if isinstance(value, Runtime | Shortcut | Model):
                delattr(snapshot, name)
        return partial(snapshot.new_pipeline, pretrained, seed)

    def _start(self, data: LabelledSet, seed: int) -> None:
        """Build a new network."""
        self.labels_, self.classes_ = data.labels, data.labels.classes
        self.runtime_ = Runtime(self._builder(self.pretrained, seed))
        self.input_shape_ = self.runtime_.module.preparation.raw_shape

    def _train(self, data: LabelledSet, run: Run, learner: Learner | None) -> None:
        """Prepare the samples, learn from them, and score what was held out."""
        from windml.vision.learners.examples import Examples
        from windml.vision.networks.prepare import PreparedSet

        prepared = PreparedSet(self.runtime_.module.preparation, data.samples, self.source)
        examples = Examples.of(prepared, data, self.class_weight)
        self.scores_ = {}
        if held := self._learn(examples, run, learner):
            chosen = self.labels_.encode(self._decide(held.probabilities), self.refusal)
            scores = headline_scores(metrics.class_report(held.targets > 0, chosen > 0))
            self.scores_ = {"validation": {"samples": len(chosen), **scores}}
        self.shortcut_ = Shortcut()
        if Shortcut.may_gain(self.runtime_.weights, self.input_shape_, len(data.samples)):
            rows = np.random.default_rng(0).permutation(len(data.samples))[:MAX_SAMPLES]
            self.shortcut_ = Shortcut(self._decode([data.samples[row] for row in rows]))

    def _learn(self, examples: Examples, run: Run, learner: Learner | None) -> Validation | None:
        """Train and calibrate the network. A domain adds here what else it learns."""
        from windml.vision.learners.teaching import teach, usual_learner

        pipeline = self.runtime_.edit()
        learner = learner or usual_learner(pipeline, self._recipe)
        history, held = teach(pipeline, examples, learner, run)
        self.history_ = pd.DataFrame(history)
        return held

    def _computer(self) -> Computer:
        predictor = self.runtime_.predictor(self.device)

        def compute(samples: Sequence[ImageLike]) -> tuple[Floats, Floats]:
            found, features = predictor([self._decode(samples)])
            found = found.astype(float)
            return found if self.labels_.multilabel else found / found.sum(1)[:, None], features

        return compute

    def _label_computer(self, count: int) -> Computer:
        if self.runtime_.is_lent or wants_gpu(self.device):
            return self._computer()
        predictor, rule = self.runtime_.predictor(), (self._decide, self.labels_.multilabel)
        if count >= WORTH_MAKING:
            self.shortcut_.make(self.runtime_, *rule)

        def compute(samples: Sequence[ImageLike]) -> tuple[Floats, Floats]:
            raw = self._decode(samples)
            found = self.shortcut_.probabilities(raw, lambda some: predictor([some])[0], *rule)
            return found, found[:, :0]

        return compute

    def _decode(self, samples: Sequence[ImageLike]) -> Array:
        [raw] = self.source.decode(samples, self.input_shape_, len(samples))
        return raw

    def _decide(self, probabilities: Floats) -> Array:
        rule, multilabel = self.runtime_.weights, self.labels_.multilabel
        settings = rule["threshold"], rule["negative"], multilabel, bool(self.refusal)
        return self.labels_.decode(choose(np.asarray(probabilities), *settings), self.refusal)

    def _get_state(self) -> tuple[State, Arrays]:
        graph, arrays = self.runtime_.pack()
        if not self.runtime_.is_lent:
            self.shortcut_.make(self.runtime_, self._decide, self.labels_.multilabel)
            arrays |= self.shortcut_.arrays()
        state = {"labels": self.labels_.form, "history": self.history_.to_dict("list")}
        state |= {"graph": graph, "input_shape": self.input_shape_}
        return state, {**arrays, "seen": self.seen_}

    def _set_state(self, state: State, arrays: Arrays) -> None:
        self.labels_ = Labels(self.classes_, state["labels"])
        self.runtime_ = Runtime.unpack(self._builder(False), state.get("graph"), arrays)
        self.input_shape_ = tuple(state["input_shape"])
        self.shortcut_ = Shortcut.from_arrays(arrays)
        self.history_ = pd.DataFrame(state["history"])
        self.seen_ = take({"seen": np.empty(0, np.uint64), **arrays}, "seen", np.uint64, (None,))
        take(arrays, "threshold", np.float32, self.classes_.shape)
