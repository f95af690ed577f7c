"""Turning photos of clean blades into photos of iced ones."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from scipy import ndimage

from windml.arrays import Flags
from windml.core.devices import seeded
from windml.core.estimator import Model
from windml.core.model_file import Arrays, State, take
from windml.datasets.images.decode import Images, list_images, open_image
from windml.datasets.labels.masks import read_masks
from windml.errors import InputError, check_choice, check_range, warn
from windml.files import PathLike
from windml.icing.synthesis.accretion import Iced, accrete
from windml.icing.synthesis.fast_style import Styliser, fast_style
from windml.icing.synthesis.outline import EDGES
from windml.icing.synthesis.style import StyleTransfer, VGGFeatures
from windml.icing.synthesis.textures import TEXTURE, cut_ice, learn_textures
from windml.reporting.progress import track

MAX_STYLES = 12


class IceSynthesizer(Model):
    """Puts the ice of some photos onto the blades in others.

    Parameters
    ----------
    method : {"texture", "paper", "quick", "fast"}
        ``"texture"`` optimises each ice photo's style once, into the surface of rime or glaze
        that grows on a blade in its own light. It sticks out by up to 20 pixels, or a quarter of
        the blade's width. The others stylise each whole image, and paste it through the
        mask: by the paper's 4,000 steps, by 300 quicker ones, or with ``fast_model`` alone.
    network : str
        A VGG-16 or VGG-19 of timm's.
    pretrained : bool
        Whether it has downloaded weights. Random ones need no network, and give a cruder style.
    coverage : (float, float)
        The least and the greatest share of a blade that rime or glaze covers.
    leading_edge : {"left", "right", "top", "bottom"}, optional
        The side from which it grows. By default it is either long side of the blade.
    size, steps : int
        As for `StyleTransfer`.
    fast_model : path, optional
        The folder or address of the pretrained fast style model. With ``"paper"`` or
        ``"quick"``, it makes every other image.
    device : {"auto", "cpu", "cuda"}
        Where to compute.
    random_state : int, optional
        Seed.

    Examples
    --------
    >>> from windml.icing import simulate_park
    >>> park = simulate_park(1)
    >>> IceSynthesizer().fit(park.ice).transform(park.blades, park.masks).shape
    (1, 96, 128, 3)
    """

    _paper_settings: ClassVar = {"method": "paper", "network": "vgg19.tv_in1k"}
    _libraries = ("numpy", "torch", "timm")

    def __init__(
        self,
        method: str = "texture",
        *,
        network: str = "vgg16.tv_in1k",
        pretrained: bool = True,
        coverage: tuple[float, float] = (0.05, 0.7),
        leading_edge: str | None = None,
        size: int = 512,
        steps: int | None = None,
        fast_model: PathLike | None = None,
        device: str = "auto",
        random_state: int | None = None,
    ) -> None:
        self.method = method
        self.network = network
        self.pretrained = pretrained
        self.coverage = coverage
        self.leading_edge = leading_edge
        self.size = size
        self.steps = steps
        self.fast_model = fast_model
        self.device = device
        self.random_state = random_state

    def fit(self, ice: Images, masks: Images | None = None) -> Self:
        """Learn from up to 12 of some ice photos.

        Parameters
        ----------
        ice : path or sequence
            Photos of ice, from anywhere.
        masks : path or sequence, optional
            The ice in them, as for `read_masks`. Without masks, each photo's most evenly rough
            part is taken: see ``styles_``.
        """
        check_choice("method", self.method, ("texture", "paper", "quick", "fast"))
        if ice is None or not (photos := list_images(ice)):
            raise InputError("There are no ice photos. Give at least one, from any park.")
        marked = None if masks is None else read_masks(masks, photos, "ice")
        self.seed_ = self._draw_seed()
        chosen = sorted(np.random.default_rng(self.seed_).permutation(len(photos))[:MAX_STYLES])
        examples = [
            cut_ice(open_image(photos[row]), marked[row] if marked else None) for row in chosen
        ]
        self.styles_ = [
            np.asarray(
                ImageOps.contain(photo, (self.size,) * 2) if max(photo.size) > self.size else photo
            )
            for photo, _ in examples
        ]
        self.textures_ = np.zeros((0, TEXTURE, TEXTURE), np.float32)
        if self.method == "texture":
            with seeded(self.seed_):
                features = VGGFeatures(self.network, 3, self.pretrained)
            self.textures_ = learn_textures(examples, features, self.seed_, self.device)
        self.trained_on_ = {"ice_photos": len(chosen)}
        return self

    def transform(
        self, blades: Images, masks: Images, *, ice: bool = True
    ) -> NDArray[np.uint8] | list[NDArray[np.uint8]]:
        """Ice each blade once.

        Parameters
        ----------
        blades : path or sequence
            Photos of clean blades.
        masks : path or sequence
            The blade in each, as for `read_masks`.
        ice : bool
            False takes the same steps with a smooth, ice-free film. A classifier that also
            sees such images as clean cannot get by on the traces of the synthesis.

        Returns
        -------
        numpy.ndarray or list
            uint8 RGB images: one array if they have one size, and else a list.
        """
        results = [image for image, _ in self.generate(blades, masks, ice=ice)]
        return np.stack(results) if len({each.shape for each in results}) == 1 else results

    def generate(
        self, blades: Images, masks: Images, count: int | None = None, *, ice: bool = True
    ) -> Iterator[tuple[NDArray[np.uint8], float]]:
        """Yield ``count`` images, going round the blades, each with the share that is iced."""
        for (image, covered), mask in self._make(blades, masks, count, ice):
            yield image, float(covered.sum() / (mask | covered).sum())

    def mark(self, blades: Images, masks: Images) -> list[Iced]:
        """Ice each blade once, and return each ``image`` with the booleans of its ``ice``."""
        return [iced for iced, _ in self._make(blades, masks, None, True)]

    def _make(
        self, blades: Images, masks: Images, count: int | None, ice: bool
    ) -> Iterator[tuple[Iced, Flags]]:
        self.check_fitted()
        check_choice("leading_edge", self.leading_edge, (None, *EDGES))
        check_range("The least coverage", self.coverage[0], 0.01, self.coverage[1])
        check_range("The greatest coverage", self.coverage[1], 0.01, 1)
        photos = list_images(blades)
        marked, rng = read_masks(masks, photos), np.random.default_rng([self.seed_, ice])
        with ExitStack() as stack:
            stylisers = self._stylisers(stack)
            for number in track(range(len(photos) if count is None else count), "Making ice"):
                photo, mask = open_image(photos[number % len(photos)]), marked[number % len(photos)]
                pixels, style = np.asarray(photo), rng.integers(len(self.styles_))
                if stylisers:
                    example = (
                        self.styles_[style]
                        if ice
                        else ndimage.gaussian_filter(self.styles_[style], (8, 8, 0))
                    )
                    styled = stylisers[number % len(stylisers)](photo, Image.fromarray(example))
                    yield Iced(np.where(mask[..., None], styled, pixels), mask & ice), mask
                    continue
                texture, share = self.textures_[style], rng.uniform(*self.coverage)
                yield accrete(pixels, mask, texture, share, self.leading_edge, rng, ice=ice), mask

    def _stylisers(self, stack: ExitStack) -> list[Styliser]:
        stylisers: list[Styliser] = []
        if self.method in ("paper", "quick"):
            with seeded(self.seed_):
                transfer = StyleTransfer(
                    self.network,
                    self.method,
                    steps=self.steps,
                    size=self.size,
                    pretrained=self.pretrained,
                    device=self.device,
                )
            stylisers.append(transfer)
        if self.fast_model and self.method != "texture":
            stylisers.append(stack.enter_context(fast_style(self.fast_model, self.size)))
        elif self.method == "fast":
            raise InputError("method='fast' needs fast_model, the folder of a SavedModel.")
        return stylisers

    def _get_state(self) -> tuple[State, Arrays]:
        styles = {f"style.{number}": style for number, style in enumerate(self.styles_)}
        return {"seed": self.seed_}, {"textures": self.textures_, **styles}

    def _set_state(self, state: State, arrays: Arrays) -> None:
        if self.fast_model:  # A SavedModel can run code, so a file must not be able to name one.
            warn("This synthesizer used a fast style model. Name it again with set_params.")
        self.fast_model, self.seed_, count = None, int(state["seed"]), max(len(arrays) - 1, 1)
        self.styles_ = [take(arrays, f"style.{n}", np.uint8, (None, None, 3)) for n in range(count)]
        shape = (count if self.method == "texture" else 0, TEXTURE, TEXTURE)
        self.textures_ = take(arrays, "textures", np.float32, shape)
