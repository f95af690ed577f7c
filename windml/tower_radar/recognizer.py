"""The blade recogniser."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
import pandas as pd

from windml import weighting
from windml.arrays import Floats
from windml.core.model_file import Arrays, State
from windml.core.run import Run
from windml.datasets.images.decode import is_path
from windml.errors import InputError, OnError, check_range
from windml.tower_radar.io.radargrams import MAX_VALUES, Radargrams, usual_shape
from windml.tower_radar.memory import Memory
from windml.tower_radar.methods import OnRadargrams, OnStrips
from windml.tower_radar.recognition import as_text, describe_passes, name_blades
from windml.tower_radar.source import RadargramSource
from windml.vision.classifier import ImageClassifier
from windml.vision.novelty import Familiarity
from windml.vision.recipe import Recipe
from windml.vision.samples.labelled import LabelledSet

if TYPE_CHECKING:
    from torch import nn

    from windml.vision.learners.examples import Examples, Learner
    from windml.vision.learners.teaching import Validation
    from windml.vision.networks.prepare import Preparation


class BladeRecognizer(ImageClassifier):
    """Tells a turbine's blades apart from their radargrams.

    The default finds each crescent, straightens it and rescales its time, so that the rotor's
    speed does not matter. ``BladeRecognizer.paper()`` is the paper's CNN on whole radargrams.

    Radargrams are given as an array on (pass, ramp, range bin), as paths, as a folder, or as the
    table from `read_passes`. ``predict`` answers ``"no blade"``, or -1 among numbers, for a pass
    with no crescent; `recognize` says more.

    Parameters
    ----------
    network : str
        ``"strip"``, the paper's ``"cnn"``, or a timm name such as its ``"resnet18.tv_in1k"``.
    pretrained : bool
        Whether a timm network starts from downloaded weights.
    crop : {"centre", "random"}, optional
        For the paper's networks: keep ramps 150 to 600, or train on 224×224 squares of those.
    recipe : Recipe, optional
        How to train. By default the strip's network takes 350 to 3,000 steps, and the others
        train as in the paper.
    class_weight, device, random_state
        As for `windml.vision.ImageClassifier`.

    Examples
    --------
    >>> from windml.tower_radar import simulate_passes
    >>> radargrams, passes = simulate_passes(9)
    >>> model = BladeRecognizer().set_params(epochs=1).fit(radargrams, passes.label)
    >>> model.predict(np.random.default_rng(0).rayleigh(size=(795, 251))).tolist()
    ['no blade']
    """

    source: ClassVar = RadargramSource()
    memory_: Memory
    _paper_settings: ClassVar = {"network": "cnn"}

    def __init__(
        self,
        network: str = "strip",
        *,
        pretrained: bool = False,
        crop: str | None = None,
        recipe: Recipe | None = None,
        class_weight: weighting.ClassWeight = None,
        device: str = "auto",
        random_state: int | None = None,
    ) -> None:
        self.network = network
        self.pretrained = pretrained
        self.crop = crop
        self.recipe = recipe
        self.class_weight = class_weight
        self.device = device
        self.random_state = random_state

    def partial_fit(
        self, X: Radargrams, y: Iterable[Hashable], classes: object = None, *, rehearse: bool = True
    ) -> Self:
        """Learn from further passes, such as those of new conditions.

        The default network rehearses 600 earlier passes, which the model keeps, so that it does
        not forget them. The paper's networks, and ``rehearse=False``, simply train on.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y)
        spelled = dict(zip(as_text(self.classes_), self.classes_.tolist(), strict=True))
        y = [spelled.get(as_text([label])[0], label) for label in y]
        data, before = LabelledSet.gather(self.source, X, y, None, self.labels_), self.trained_on_
        self._recipe.check()
        self.runtime_ = copy.deepcopy(self.runtime_)  # The earlier weights outlive a failure.
        self.memory_ = self.memory_ if rehearse else Memory()
        self._train(data, Run(self._draw_seed(), self.device), None)
        self.seen_ = np.union1d(self.seen_, data.fingerprints)
        total = before["samples"] + len(data.samples)
        counts = {name: n + before["classes"][name] for name, n in data.class_counts().items()}
        self.trained_on_ = {**before, "samples": total, "groups": total, "classes": counts}
        return self

    def recognize(
        self,
        X: Radargrams,
        times: Iterable[object] | None = None,
        rotation_speed: Iterable[float] | None = None,
        *,
        on_error: OnError | None = None,
    ) -> pd.DataFrame:
        """Name each pass's blade, using the blades' cycle where times are known.

        Parameters
        ----------
        X : sequence or pandas.DataFrame
            Radargrams of one turbine. A table from `read_passes` brings its times, speeds and
            labels along.
        times : array-like, optional
            Datetimes or seconds.
        rotation_speed : array-like, optional
            Revolutions a minute, by which missed triggers are counted more surely.
        on_error : callable, optional
            Gets the error for each file that cannot be used, and lets the rest go on.

        Returns
        -------
        pandas.DataFrame
            ``sample``; its ``status``, which is ``"ok"``, ``"no blade"`` or ``"unfamiliar"``;
            and, if it is ok, ``blade`` and ``probability``. With times, also the answer from the
            pass ``alone``, and ``order_open`` where the gap before it breaks the count. With
            labels, ``wrong_label`` where another blade is over 90% likely.
        """
        samples = self.source.list(X)
        passes = describe_passes(X, len(samples), time=times, rotation_speed=rotation_speed)
        batches = [
            (batch.rows, batch.probabilities, self.familiar_.distance(batch.features))
            for batch in self.analyse(samples, on_error)
        ]
        rows, probabilities, distance = map(np.concatenate, zip(*batches, strict=True))
        table = name_blades(passes.iloc[rows], self.classes_, probabilities, distance)
        table.insert(0, "sample", [str(samples[r]) if is_path(samples[r]) else r for r in rows])
        return table

    def explain(self, X: Radargrams, label: Hashable | None = None) -> Floats:
        """Return signed GuidedGradCAM: what speaks for each blade is positive.

        Returns
        -------
        numpy.ndarray
            On (blade, ramp, range bin) for one radargram, with an axis of passes ahead for
            several, and with no axis of blades if a ``label`` is given.
        """
        from windml.tower_radar.explain import guided_grad_cam

        self.check_fitted()
        batches = self.source.decode(self.source.list(X), self.shape_, 4)
        maps = np.concatenate([guided_grad_cam(self.runtime_.module, raw) for raw in batches])
        maps = maps if label is None else maps[:, self.labels_.column(label)]
        single = len(maps) == 1 and (is_path(X) or getattr(X, "ndim", 1) == 2)
        return maps[0] if single else maps

    @property
    def refusal(self) -> str | None:
        """The answer for a pass with no crescent."""
        return self._method.refusal

    @property
    def _method(self) -> OnStrips | OnRadargrams:
        if self.network == "strip":
            return OnStrips(self.crop)
        return OnRadargrams(self.network, self.crop)

    @property
    def _recipe(self) -> Recipe:
        return self.recipe or self._method.recipe

    def _make_network(self, outputs: int, pretrained: bool) -> nn.Module:
        return self._method.network(outputs, self.shape_, pretrained)

    def _make_preparation(self, network: nn.Module) -> Preparation:
        return self._method.preparation(self.shape_)

    def _start(self, data: LabelledSet, seed: int) -> None:
        if data.labels.multilabel:
            raise InputError("Each pass has one blade. Give one label for each.")
        self.shape_, self.memory_ = usual_shape(data.samples), Memory()
        super()._start(data, seed)

    def _learn(self, examples: Examples, run: Run, learner: Learner | None) -> Validation | None:
        from windml.vision.learners.descent import Descent
        from windml.vision.learners.teaching import learn_familiarity

        examples, self.memory_ = self._method.choose(examples, self.memory_, run.seed)
        learner = learner or Descent(self._method.settle(self._recipe, len(examples)))
        held, every = super()._learn(examples, run, learner), np.ones(len(examples), bool)
        self.familiar_ = learn_familiarity(self.runtime_.module, examples, every, 0.99, run.device)
        return held

    def _get_state(self) -> tuple[State, Arrays]:
        state, arrays = super()._get_state()
        arrays |= self.memory_.arrays() | self.familiar_.arrays()
        return {**state, "shape": self.shape_}, arrays

    def _set_state(self, state: State, arrays: Arrays) -> None:
        ramps, bins = map(int, state["shape"])
        check_range("shape", ramps * bins, 1, MAX_VALUES)
        self.shape_ = ramps, bins
        super()._set_state(state, arrays)
        self.memory_ = Memory.from_arrays(arrays, len(self.classes_))
        self.familiar_ = Familiarity.from_arrays(arrays, self.n_features_out_)
