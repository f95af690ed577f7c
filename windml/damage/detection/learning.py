"""Training a head on the views of labelled photos."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import groupby

import numpy as np
import pandas as pd
import torch

from windml.arrays import Array, Floats, Rows
from windml.core import training
from windml.core.devices import placed, seeded
from windml.core.model_file import Arrays
from windml.core.progress import History
from windml.core.run import Run
from windml.damage.detection import views
from windml.damage.detection.examples import LabelledPhoto, ViewStore, make_views
from windml.damage.detection.geometry import share_on
from windml.damage.detection.loss import IGNORED, head_loss
from windml.damage.detection.merging import ON_BLADE, Rules
from windml.damage.detection.network import Network
from windml.damage.detection.searching import EVERYWHERE
from windml.damage.detection.thresholds import USUAL
from windml.damage.inspection.blades import find_blade
from windml.datasets.images.decode import image_size, open_image
from windml.datasets.images.pixels import resized
from windml.reporting.progress import track
from windml.vision.learners import descent
from windml.vision.networks.prepare import even_batches
from windml.vision.recipe import Recipe

BATCH_SIZES = {views.WHOLE: 8, views.WINDOW: 16}
LEARNING_RATE = 0.003
REJECTED_FROM = 0.25  # The score from which a mark is like those that were rejected.
ON_BLADE_SHARE = 0.85  # Of a class's boxes. With less, it is also looked for off the blade.


def number_boxes(boxes: pd.DataFrame, classes: list[str]) -> list[LabelledPhoto]:
    """Turn a table of `read_boxes` into photos. Rejected boxes get the class after the last."""
    numbers = boxes["label"].map({label: number for number, label in enumerate(classes)})
    numbers = numbers.mask(boxes["role"] == "rejected", len(classes))
    numbered = boxes.assign(number=numbers.mask(boxes["role"] == "ignore", IGNORED))
    photos = []
    for path, rows in track(list(numbered.groupby("path")), "Finding blades"):
        drawn = [(*row.box, row.number) for row in rows.itertuples() if row.role != "clear"]
        blade = find_blade(open_image(path, at_least=views.WHOLE))
        photos.append(
            LabelledPhoto(
                path, np.array(drawn, float).reshape(-1, 5), EVERYWHERE if blade is None else blade
            )
        )
    return photos


def identify(photos: Sequence[LabelledPhoto]) -> Iterator[Array]:
    """Yield what tells one training set from another."""
    for photo in photos:
        yield from (photo.boxes, resized(open_image(photo.path, at_least=64), 64))


def start(n_classes: int, shipped: Arrays | None, seed: int) -> Network:
    """Return a network with a new head and, given its weights, the shipped one as a second."""
    with seeded(seed):
        network = Network([n_classes + 1, *([2] if shipped else [])], pretrained=True)
    if shipped:
        head = {name.removeprefix("heads.0."): array for name, array in shipped.items()}
        training.from_arrays(network.heads[1], head)
    return network


def first_rules(
    photos: Sequence[LabelledPhoto], n_classes: int, join: bool, shipped: Rules | None
) -> Rules:
    """Return the rules that hold until thresholds are set."""
    classes = np.concatenate([photo.boxes[:, 4] for photo in photos])
    shares = np.concatenate(
        [share_on(photo.blade, photo.boxes, image_size(photo.path), np) for photo in photos]
    )
    own = [
        Rules(
            USUAL,
            (shares[classes == number] >= ON_BLADE).mean() >= ON_BLADE_SHARE,
            join,
            False,
            False,
        )
        for number in range(n_classes)
    ]
    columns = np.array([*own, Rules(REJECTED_FROM, True, False, False, True)]).T
    if shipped:
        columns = np.c_[columns, np.array(shipped._replace(unnamed=np.ones(2)))]
    return Rules(*columns.astype(np.float32))


def learn(
    network: Network, photos: Sequence[LabelledPhoto], weights: Floats, epochs: int, run: Run
) -> History:
    """Train the first head. The encoder sees each view once, as it does not change."""
    with closing(ViewStore()) as store:
        with placed(network.encoder, run.device) as device:
            for number, photo in enumerate(track(photos, "Encoding")):
                made = make_views(photo, len(photos), np.random.default_rng([run.seed, number]))
                for _, some in groupby(made, lambda view: len(view[0])):
                    store.add(list(some), network.encoder, device)
        sides = np.array(store.sides)

        def cut(rows: Rows) -> list[Rows]:
            sized = ((rows[sides[rows] == side], size) for side, size in BATCH_SIZES.items())
            return [batch for some, size in sized for batch in even_batches(some, size)]

        def batches(rng: np.random.Generator) -> Iterator[training.Batch]:
            every = cut(rng.permutation(len(sides)))
            return (store.take(every[number]) for number in rng.permutation(len(every)))

        rows, loss = (
            np.arange(len(sides)),
            partial(head_loss, weights=torch.tensor(weights).float()),
        )
        plan = descent.plan(Recipe(epochs, learning_rate=LEARNING_RATE), rows, store.take, loss)
        plan = replace(plan, batches=batches, n_batches=len(cut(rows)))
        return training.train(network.heads[0], plan, run)
