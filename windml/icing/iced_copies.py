"""Iced copies of a folder of clean blades, as files to look at."""

import os
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from windml.datasets.images.decode import Images
from windml.files import PathLike, atomic_path
from windml.icing.masks.choice import blade_masks
from windml.icing.synthesis.synthesizer import IceSynthesizer
from windml.vision.segmentation.segmenter import BladeSegmenter


def write_iced_copies(
    synthesizer: IceSynthesizer,
    blades: Sequence[PathLike],
    folder: PathLike,
    *,
    masks: Images | BladeSegmenter | None = None,
    background: Images | None = None,
    copies: int = 1,
) -> list[Path]:
    """Write ``NAME.iced-1.png`` and so on for each file that shows a blade, and list them.

    Parameters
    ----------
    synthesizer : IceSynthesizer
        A fitted model.
    blades : sequence of paths
        Frames with a clean blade. Their subfolders are kept.
    folder : path
        Where to write.
    masks, background
        As for `adapt`.
    copies : int
        Iced images for each blade.

    Examples
    --------
    >>> from windml.icing import simulate_park
    >>> park = simulate_park(2)
    >>> Image.fromarray(park.blades[0]).save("a.png")
    >>> model = IceSynthesizer("quick", steps=1, size=32).fit(park.ice[:1])
    >>> write_iced_copies(model, ["a.png"], "iced", masks=park.masks[:1])[0].name
    'a.iced-1.png'
    """
    files = [Path(blade).absolute() for blade in blades]
    root = os.path.commonpath([file.parent for file in files])
    found = blade_masks([*files], masks, background)
    files = [file for file, mask in zip(files, found, strict=True) if mask.any()]
    targets = [
        Path(folder) / file.relative_to(root).with_suffix(f".iced-{copy + 1}.png")
        for copy in range(copies)
        for file in files
    ]
    iced = synthesizer.generate(files, [mask for mask in found if mask.any()], len(targets))
    for target, (image, _) in zip(targets, iced, strict=True):
        with atomic_path(target) as temporary:
            Image.fromarray(image).save(temporary, compress_level=1)
    return targets
