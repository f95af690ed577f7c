"""Damage classification on the real fans and DTU photos."""

import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pandas as pd
import timm
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torchvision.transforms import v2

import windml
from benchmarks.measure import show, show_spread, timed
from windml import damage, splits
from windml.datasets import data_home, open_image

DATA = data_home() / "damage"
FULL = SimpleNamespace(
    per_class=None,
    tasks=3,
    folds=5,
    folds_scored=5,
    model={},
    peer=("efficientnet_b0.ra_in1k", 224),
    student={},
    published={},
    experiments={"compare_settings": {}, "compare_alexnets": {}, "compare_networks": {}},
)
TINY = SimpleNamespace(
    per_class=6,
    tasks=1,
    folds=2,
    folds_scored=1,
    model={"network": "resnet18.tv_in1k", "image_size": 32},
    peer=("resnet18.tv_in1k", 32),
    student={"image_size": 32, "epochs": 1},
    published={"image_size": 32, "epochs": 1},
    experiments={
        "compare_settings": {"learning_rates": [0.001], "batch_sizes": [16]},
        "compare_networks": {"networks": []},
    },
)


def _table(name, group, per_class):
    table = pd.read_csv(DATA / name).query("label != 'lightning_receptor_damage'")
    if per_class:  # With two classes in every task, each network is traced once.
        table = table[table.label.isin(table.label.value_counts().index[:2])]
        table = table.drop_duplicates(["label", group]).groupby("label").head(per_class)
    table = table.reset_index(drop=True)
    paths = [str((DATA / name).parent / file) for file in table.file]
    return table.assign(path=paths, group=table[group])


def tasks(per_class=None):
    """Return each task's table of path, label and group, or so many rows of two classes."""
    fans = _table("fans/photos.csv", "turbine", per_class)
    farms = fans.assign(group=fans.turbine.str.extract("^([A-Za-z]*)")[0])
    return {
        "fans by turbine": fans,
        "dtu by photo": _table("dtu/patches.csv", "photo", per_class),
        "fans by farm": farms,
    }


@torch.inference_mode()
def peer_features(paths, name, side):
    """Return what a frozen network makes of some photos."""
    network = timm.create_model(name, pretrained=True, num_classes=0).eval()
    steps = [v2.Resize((side, side)), v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
    prepare = v2.Compose(
        [*steps, v2.Normalize(*(network.pretrained_cfg[k] for k in ("mean", "std")))]
    )
    batches = np.array_split(np.asarray(paths), len(paths) // 32 + 1)
    images = (
        torch.stack([prepare(Image.open(p).convert("RGB")) for p in batch]) for batch in batches
    )
    return torch.cat([network(batch) for batch in images]).numpy()


def _cross_validate(table, seed, methods, size):
    """Pool each method's answers over group folds. A method yields names and probabilities."""
    classes, answers, seconds = np.unique(table.label), {}, {}
    folds = splits.by_group(table.group, table.label, n_splits=size.folds, random_state=seed)
    folds = folds[: size.folds_scored]
    for train, test in folds:
        results = methods(train, test, seed)
        while (step := timed(lambda results=results: next(results, None)))[0]:
            (name, probabilities), time = step
            answers.setdefault(name, np.zeros((len(table), len(classes))))[test] = probabilities
            seconds[name] = seconds.get(name, 0) + time / len(folds)
    scored = np.concatenate([test for _, test in folds])
    for name, pooled in answers.items():
        actual, found = table.label[scored], pooled[scored]
        f1 = f1_score(actual, classes[found.argmax(1)], average="macro")
        loss = log_loss(actual, found / found.sum(1, keepdims=True), labels=classes)
        yield {"method": name, "macro_f1": f1, "log_loss": loss, "s_per_fold": seconds[name]}


def _fit(table, seed, size):
    model = damage.DamageClassifier(**size.model, random_state=seed)
    return model.fit(table.path, table.label, table.group)


def quality(seeds, tiny=False):
    """Compare the default with a logistic regression on a frozen EfficientNet-B0."""
    size = TINY if tiny else FULL
    tables = tasks(size.per_class)
    fans = tables["fans by turbine"]
    seconds = timed(lambda: _fit(fans, None, size))[1]
    print(f"The default trains on {len(fans)} photos in {seconds:.0f} s.")
    for name, table in list(tables.items())[: size.tasks]:
        features = peer_features(table.path, *size.peer)

        def methods(train, test, seed, table=table, features=features):
            known = table.iloc[train]
            regression = LogisticRegression(class_weight="balanced", max_iter=2000)
            peer = make_pipeline(StandardScaler(), regression).fit(features[train], known.label)
            yield "peer", peer.predict_proba(features[test])
            yield "default", _fit(known, seed, size).predict_proba(table.path[test])

        rows = [row for seed in seeds for row in _cross_validate(table, seed, methods, size)]
        show_spread(f"{name}, real", rows, "method")


def _int8(model, calibration, paths):
    with tempfile.TemporaryDirectory() as folder:
        windml.vision.export_onnx(model, file := Path(folder) / "int8.onnx", int8=calibration)
        session, size = onnxruntime.InferenceSession(file), file.stat().st_size
    images = (np.asarray(open_image(path))[None] for path in paths)
    return np.concatenate([session.run(None, {"images": image})[0] for image in images]), size


def small(seeds, tiny=False):
    """Distil the default into LACB_ECBAM Net, and quantise that."""
    size = TINY if tiny else FULL
    for name, table in list(tasks(size.per_class).items())[: min(size.tasks, 2)]:
        lengths = []

        def methods(train, test, seed, table=table, lengths=lengths):
            known = table.iloc[train]
            teacher = _fit(known, seed, size)
            yield "default", teacher.predict_proba(table.path[test])
            student = damage.distil(
                teacher, known.path, known.label, known.group, **size.student, random_state=seed
            )
            yield "distilled", student.predict_proba(table.path[test])
            probabilities, length = _int8(student, known.path, table.path[test])
            lengths.append(length)
            yield "distilled, int8", probabilities

        rows = [row for seed in seeds for row in _cross_validate(table, seed, methods, size)]
        show_spread(f"{name}, real; the int8 file has {max(lengths) / 1e6:.2f} MB", rows, "method")


def _show_experiment(title, experiment, table, seeds, **options):
    result = experiment(table.path, table.label, table.group, runs=len(seeds), **options)
    show(title, result if len(seeds) > 1 else result.drop(columns="f1_spread"))


def scratch(seeds, tiny=False):
    """Train the published recipe under the paper's protocol and under ours."""
    size = TINY if tiny else FULL
    for name, table in list(tasks(size.per_class).items())[: min(size.tasks, 2)]:
        for protocol in ("paper", "group"):
            title = f"{name}, real, {protocol} protocol"
            options = {"networks": [], "protocol": protocol, **size.published}
            _show_experiment(title, damage.compare_networks, table, seeds, **options)


def paper(seeds, tiny=False):
    """Run the paper's three experiments on the DTU patches."""
    size = TINY if tiny else FULL
    table = tasks(size.per_class)["dtu by photo"]
    for name, options in size.experiments.items():
        _show_experiment(name, getattr(damage, name), table, seeds, **options, **size.published)
