"""LACB_ECBAM Net as the student of a large model."""

from numpy.typing import ArrayLike

from windml.damage.classifier import DamageClassifier
from windml.datasets.images.decode import Images
from windml.errors import InputError
from windml.vision.learners.distillation import Distillation
from windml.vision.recipe import Recipe
from windml.vision.samples.labels import GivenLabels, Labels


def distil(
    teacher: DamageClassifier,
    X: Images,
    y: GivenLabels,
    groups: ArrayLike | None = None,
    *,
    image_size: int = 128,
    epochs: int = 60,
    random_state: int | None = None,
) -> DamageClassifier:
    """Train LACB_ECBAM Net on labels, and on a trained model's probabilities and features.

    The features say far more about a photo than its label does, which a small set needs.

    Parameters
    ----------
    teacher : DamageClassifier
        A fitted model.
    X, y, groups
        Training images, as for ``fit``; usually the teacher's own.
    image_size : int
        The student's input size.
    epochs : int
        Passes over the images.
    random_state : int, optional
        Seed.

    Examples
    --------
    >>> from windml.damage import simulate_surfaces
    >>> images, labels = simulate_surfaces(12, size=32)
    >>> teacher = DamageClassifier("resnet18", image_size=32, pretrained=False)
    >>> _ = teacher.set_params(epochs=1).fit(images, labels)
    >>> distil(teacher, images, labels, image_size=32, epochs=1).network
    'lacb_ecbam'
    """
    teacher.check_fitted()
    if Labels.learn(y).classes.tolist() != teacher.classes_.tolist():
        raise InputError(f"The labels have to be the teacher's, {teacher.classes_.tolist()}.")
    recipe = Recipe(epochs, batch_size=16, learning_rate=0.003, validation=0)
    kept = {name: getattr(teacher, name) for name in ("sound", "class_weight", "device")}
    student = DamageClassifier(
        "lacb_ecbam", image_size=image_size, recipe=recipe, random_state=random_state, **kept
    )
    return student.fit(X, y, groups, learner=Distillation(teacher.runtime_.module, recipe))
