"""What differs between the default recogniser and the paper's: input, network and training."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from windml.datasets.images.decode import is_path
from windml.errors import InputError, counted, warn
from windml.tower_radar.memory import Memory
from windml.vision.recipe import Recipe

if TYPE_CHECKING:
    from torch import nn

    from windml.vision.learners.examples import Examples
    from windml.vision.networks.prepare import Preparation

Shape = tuple[int, int]
EPOCHS, MIN_STEPS, MAX_STEPS = 20, 350, 3000


@dataclass(frozen=True)
class OnStrips:
    """The default: a small network on each crescent, straightened into a strip."""

    crop: str | None
    refusal: ClassVar[str | None] = "no blade"
    recipe: ClassVar[Recipe] = Recipe(None, 32, 0.004, validation=0.1)

    def network(self, outputs: int, shape: Shape, pretrained: bool) -> nn.Module:
        """Build the network."""
        from windml.tower_radar.networks import StripNet

        return StripNet(outputs)

    def preparation(self, shape: Shape) -> Preparation:
        """Build the steps ahead of it."""
        from windml.tower_radar.crescent import Strips

        if self.crop:
            raise InputError("crop is for the paper's networks. Use it with .paper() (--paper).")
        return Strips(shape)

    def choose(self, examples: Examples, memory: Memory, seed: int) -> tuple[Examples, Memory]:
        """Return the passes that show a blade with the remembered ones, and the new memory."""
        samples, every = examples.samples, np.arange(len(examples))
        batches = np.array_split(every, 1 + len(every) // 256)
        found = np.concatenate([samples.preparation.usable(samples.take(r)) for r in batches])
        if found.mean() < 0.5:
            raise InputError(
                f"Only {found.sum()} of {len(found)} radargrams show a crescent. Check that ramps "
                "are rows; for other kinds of radar image, use BladeRecognizer.paper()."
            )
        if not found.all():
            first = samples.samples[int(found.argmin())]
            warn(
                f"Left out {counted((~found).sum(), 'pass')} with no blade, such as "
                f"{first if is_path(first) else found.argmin()}."
            )
            examples = examples.subset(every[found])
        return memory.rehearsed_with(examples), memory.remembering(examples, seed)

    def settle(self, recipe: Recipe, count: int) -> Recipe:
        """Unless the epochs are given, keep the training within a range of steps."""
        batches = math.ceil(count / recipe.batch_size)
        steps = int(np.clip(EPOCHS * batches, MIN_STEPS, MAX_STEPS))
        return replace(recipe, epochs=recipe.epochs or max(1, steps // batches))


@dataclass(frozen=True)
class OnRadargrams:
    """The paper's: its CNN or a network of timm's, on whole or cropped radargrams."""

    name: str
    crop: str | None
    refusal: ClassVar[str | None] = None
    recipe: ClassVar[Recipe] = Recipe(30, 16, 1e-4, "adam", (1.0, 1), validation=0.25, patience=4)

    def network(self, outputs: int, shape: Shape, pretrained: bool) -> nn.Module:
        """Build the network."""
        from windml.tower_radar.paper.networks import PaperCNN
        from windml.tower_radar.paper.prepare import PaperRadargrams
        from windml.vision.networks.backbones import Backbone

        seen = PaperRadargrams(shape, self.crop).shape
        if self.name == "cnn":
            return PaperCNN(outputs, seen)
        return Backbone(self.name, outputs, max(seen), pretrained, channels=1)

    def preparation(self, shape: Shape) -> Preparation:
        """Build the steps ahead of it."""
        from windml.tower_radar.paper.prepare import PaperRadargrams

        return PaperRadargrams(shape, self.crop)

    def choose(self, examples: Examples, memory: Memory, seed: int) -> tuple[Examples, Memory]:
        """Train on all passes, and remember none."""
        return examples, memory

    def settle(self, recipe: Recipe, count: int) -> Recipe:
        """Keep the recipe."""
        return recipe
