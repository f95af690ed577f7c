"""The published weights of the detector's backbone, for model files that leave them out."""

import safetensors.numpy

from windml.core.model_file import Arrays
from windml.errors import MissingDataError

BACKBONE = "vit_small_patch14_dinov2.lvd142m"
PREFIX = "encoder."  # Of their names in the network.


def download_backbone() -> Arrays:
    """Return the weights from the hub's cache, which timm shares, without importing torch."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    where = f"timm/{BACKBONE}", "model.safetensors"
    try:
        cached = try_to_load_from_cache(*where)
        path = cached if isinstance(cached, str) else hf_hub_download(*where)
        weights = safetensors.numpy.load_file(path)
    except Exception as error:  # The hub's client fails in many ways.
        cause = str(error).strip().partition("\n")[0][:200]
        raise MissingDataError(
            f"The detector's backbone, {where[0]} (88 MB), could not be loaded ({cause}). Check "
            "the connection to the model hub, or copy its cache from another machine."
        ) from error
    return {PREFIX + name: array for name, array in weights.items()}
