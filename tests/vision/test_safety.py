"""Failed work loses nothing, and no score flatters in silence."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from torch import nn

import windml
from windml import damage, icing, tower_radar, vision
from windml.core.progress import Progress
from windml.errors import DataWarning, InputError
from windml.vision.networks.backbones import pooled_head

IMAGES, LABELS = damage.simulate_surfaces(24, size=32)
PROBE = {"network": "resnet18.tv_in1k", "image_size": 32}
OPTIONS = "--network", PROBE["network"], "--image-size", 32


def small(**settings):
    model = vision.ImageClassifier("test_resnet", image_size=32, pretrained=False)
    return model.set_params(**{"epochs": 3, **settings})


@pytest.fixture
def labelled(tmp_path):
    damage.simulate_surfaces(24, size=32, folder=tmp_path / "set")
    return tmp_path / "set"


def test_a_checkpoint_knows_every_photo_and_outlives_a_failed_save(tmp_path, monkeypatch):
    checkpoint, write = tmp_path / "run", Progress.write

    def interrupt(progress, finished):
        write(progress, finished)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Progress, "write", interrupt)
        with pytest.raises(KeyboardInterrupt):
            small().fit(IMAGES, LABELS, checkpoint=checkpoint)
    other = IMAGES.copy()
    other[11, 0, 0] += 1
    with pytest.raises(InputError, match="other data"):
        small().fit(other, LABELS, checkpoint=checkpoint)
    model = small().fit(IMAGES, LABELS, checkpoint=checkpoint)
    assert model.history_.equals(small(random_state=0).fit(IMAGES, LABELS).history_)
    with pytest.raises(InputError):
        model.save(checkpoint / "model.windml")
    assert checkpoint.exists()
    model.save(tmp_path / "model.windml")
    assert not checkpoint.exists()


def test_a_file_that_is_no_checkpoint_is_kept(tmp_path, write):
    notes = write("notes")
    with pytest.raises(InputError, match="no checkpoint"):
        small().fit(IMAGES, LABELS, checkpoint=notes)
    vision.ImageClassifier(**PROBE).fit(IMAGES, LABELS, checkpoint=notes).discard_checkpoint()
    assert notes.read_text() == "notes"


def test_only_epochs_or_a_recipe_train_the_whole_network():
    model = vision.ImageClassifier(**PROBE).set_params(batch_size=16, learning_rate=0.01)
    assert model.fit(IMAGES, LABELS).history_.empty
    with pytest.raises(InputError, match="give epochs"):
        model.set_params(frozen=False)
    assert len(model.set_params(epochs=1).fit(IMAGES, LABELS).history_) == 1
    assert model.recipe.batch_size == 16


def test_a_subclass_needs_only_its_network():
    class Own(vision.ImageClassifier):
        def _make_network(self, outputs, pretrained):
            network = nn.Sequential()
            network.features, network.head = nn.Conv2d(3, 4, 3), pooled_head(4, outputs)
            return network

    assert len(Own(image_size=32).fit(IMAGES, LABELS).history_) == 30


def test_analysis_outlasts_a_bad_file(write):
    model, errors = vision.ImageClassifier(**PROBE).fit(IMAGES, LABELS), []
    samples = [IMAGES[0], write("cut", "a.png"), IMAGES[2]]
    found = vision.Analysis.join(model.analyse(samples, errors.append))
    assert (found.rows.tolist(), len(errors)) == ([0, 2], 1)
    np.testing.assert_allclose(found.probabilities, model.predict_proba(IMAGES[[0, 2]]), atol=1e-5)
    assert vision.Analysis.join(model.analyse([])).features.shape == (0, found.features.shape[1])


def test_commands_spare_their_inputs_and_name_training_data(run, labelled, tmp_path):
    model = tmp_path / "m"
    assert run("damage", "train", labelled, *OPTIONS, "-o", model).status == 0
    (labelled / "mine.csv").write_text("file,label")
    assert run("damage", "inspect", labelled, "--model", model, "-o", labelled / "out").status == 3
    assert set(windml.datasets.read_images(labelled).label) == set(LABELS)
    for arguments, message in {
        ("predict", labelled, "--model", model, "-o", labelled / "mine.csv"): "one of the inputs",
        ("predict", labelled, "--model", model, "-o", model): "one of the inputs",
        ("evaluate", labelled, "-o", labelled / "results"): "lies in",
        ("train", "absent", "-o", model / "deep.windml"): "cannot be written",
        ("train", "absent", "-o", tmp_path / "x", "--checkpoint", tmp_path / "x"): "both",
    }.items():
        refused = run("damage", *arguments)
        assert (refused.status, message in refused.err) == (1, True)
    renamed = labelled.rename(tmp_path / "renamed")
    damage.simulate_surfaces(6, size=32, folder=tmp_path / "new", random_state=1)
    for folder, seen in ((renamed, 24), (tmp_path / "new", 0)):
        result = run("damage", "evaluate", folder, "--model", model, "--json")
        assert json.loads(result.out)["seen_in_training"] == seen
        assert ("was trained on 24 of these 24" in result.err) == bool(seen)
    (renamed / "crack").rename(renamed / "Riss")
    assert "'Riss'" in run("damage", "evaluate", renamed, "--model", model).err


def test_patches_have_the_models_size(tmp_path):
    photos, _ = damage.simulate_flight(4, patch_size=32)
    for number, photo in enumerate(photos):
        Image.fromarray(photo).save(tmp_path / f"{number}.png")
        (tmp_path / f"{number}.txt").write_text("0 0.5 0.5 0.03 0.03")
    patches = windml.datasets.read_images(tmp_path, patch_size=40)
    model = damage.DamageClassifier(**PROBE).fit(patches.path, patches.label, patches.index)
    with pytest.warns(DataWarning, match="trained on"):
        assert damage.evaluate(model, tmp_path).predictions["sample"].str.endswith(",40,40").all()


def test_a_class_weight_has_to_name_a_class():
    with pytest.raises(InputError, match="Crack"):
        small(class_weight={"Crack": 2}).fit(IMAGES, LABELS)


def test_few_groups_are_kept(tmp_path, run):
    # Each day has its own colour, and nothing else tells ice from a clean blade.
    rng, rows = np.random.default_rng(0), []
    for day, label in enumerate(["ice", "blade", "blade", "ice"]):
        for number in range(6):
            frame = rng.integers(20, size=(32, 32, 3)) + 70 + 40 * day
            Image.fromarray(frame.astype(np.uint8)).save(tmp_path / f"{day}_{number}.png")
            rows.append({"file": f"{day}_{number}.png", "label": label, "group": f"day {day}"})
    pd.DataFrame(rows).to_csv(table := tmp_path / "frames.csv", index=False)
    assert icing.read_frames(table).group.tolist() == [row["group"] for row in rows]
    scores = json.loads(run("icing", "evaluate", table, *OPTIONS, "--json").out)
    assert scores["folds"] == 4
    assert scores["macro_f1"] < 0.7
    pd.DataFrame(rows[:18]).to_csv(table, index=False)
    assert "'ice' has too few" in run("icing", "evaluate", table, *OPTIONS).err


def test_a_fixed_cameras_frames_are_held_out_in_stretches(data):
    frames = sorted(data("icing/fixed_camera").glob("*.jpg"))[:40]
    table = pd.DataFrame({"file": frames, "label": ["blade"] * 20 + ["ice"] * 20})
    groups = icing.read_frames(table).group
    assert (groups == np.tile(np.arange(5).repeat(4), 2)).mean() > 0.9  # The rest are copies.


def test_python_holds_out_bands_of_rotor_speed(tmp_path):
    tower_radar.simulate_passes(9, folder=tmp_path)
    passes, source = tower_radar.read_passes(tmp_path), tower_radar.BladeRecognizer.source
    for given in (passes, passes.path):
        bands = source.test_groups(given, pd.factorize(passes.label)[0], 3)
        assert bands[passes.rotation_speed.argsort()].tolist() == [0, 0, 0, 1, 1, 1, 2, 2, 2]
