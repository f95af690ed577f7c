"""Noise, blur and blending for the renderers. Pictures are uint8 RGB, and fields are float32."""

import io

import numpy as np
from PIL import Image, ImageFilter


def stretch(field, shape):
    """Resize a field smoothly."""
    return np.asarray(Image.fromarray(np.float32(field)).resize(shape[1::-1], Image.BICUBIC))


def noise(shape, cell, rng):
    """Return a smooth field with a deviation near 1, and features of ``cell`` pixels."""
    coarse = (np.divide(shape[:2], cell) + 2).astype(int)
    return 1.2 * stretch(rng.standard_normal(coarse, np.float32), shape)


def ramp(values, low, high):
    """Rise from 0 at ``low`` to 1 at ``high``."""
    return np.clip((np.float32(values) - low) / (high - low), 0, 1, dtype=np.float32)


def pixels(values):
    """Return numbers as grey levels."""
    return np.clip(values, 0, 255).astype(np.uint8)


def blur(image, radius):
    """Blur a picture."""
    return np.asarray(Image.fromarray(image).filter(ImageFilter.GaussianBlur(float(radius))))


def grey(image):
    """Return a picture's brightness."""
    return np.asarray(Image.fromarray(image).convert("L"), np.float32)


def tinted(field, colour):
    """Return a field of grey levels as a picture, with a gain for each channel."""
    return np.dstack([pixels(field * float(gain)) for gain in colour])


def blend(image, top, alpha):
    """Lay a picture or a colour over a picture. ``alpha`` is a number or a field."""
    below = Image.fromarray(image)
    cover = Image.fromarray(pixels(np.broadcast_to(255 * alpha, image.shape[:2])))
    below.paste(Image.fromarray(top) if np.ndim(top) == 3 else tuple(map(int, top)), mask=cover)
    return np.asarray(below)


def grain(image, deviation, rng):
    """Add a sensor's noise."""
    field = float(deviation) * rng.standard_normal(image.shape[:2], np.float32)
    return pixels(image + field[..., None])


def encode(image, quality):
    """Return the bytes of a JPEG."""
    Image.fromarray(image).save(file := io.BytesIO(), "jpeg", quality=int(quality))
    return file.getvalue()


def jpeg(image, quality):
    """Return a picture after it has been a JPEG."""
    return np.asarray(Image.open(io.BytesIO(encode(image, quality))))
