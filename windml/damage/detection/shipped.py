"""The head that ships with windml. Its file leaves out the backbone, which is downloaded."""

from functools import cache
from importlib import resources

import safetensors.numpy

from windml.core import model_file
from windml.core.model_file import Arrays, State
from windml.errors import MissingDataError
from windml.files import PathLike

BACKBONE = "vit_small_patch14_dinov2.lvd142m"
ENCODER = "encoder."


@cache
def read_shipped() -> tuple[State, Arrays]:
    """Return the manifest and the arrays of the whole model."""
    with resources.as_file(resources.files(__package__) / "pretrained.windml") as path:
        manifest, arrays = model_file.read_manifest(path), model_file.read_arrays(path)
    return manifest, arrays | {ENCODER + name: value for name, value in _backbone().items()}


def write_shipped(path: PathLike, manifest: State, arrays: Arrays) -> None:
    """Write a packed detector without its backbone."""
    own = {name: array for name, array in arrays.items() if not name.startswith(ENCODER)}
    model_file.write(path, manifest, own)


def _backbone() -> Arrays:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    where = f"timm/{BACKBONE}", "model.safetensors"
    try:
        cached = try_to_load_from_cache(*where)
        path = cached if isinstance(cached, str) else hf_hub_download(*where)
        return safetensors.numpy.load_file(path)
    except Exception as error:  # The hub's client fails in many ways.
        cause = str(error).strip().partition("\n")[0][:200]
        raise MissingDataError(
            f"The detector's backbone, {where[0]} (88 MB), could not be loaded ({cause}). Check "
            "the connection to the model hub, or copy its cache from another machine."
        ) from error
