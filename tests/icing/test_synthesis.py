import copy
import http.server
import shutil
import subprocess
import sys
import threading
from functools import partial

import huggingface_hub
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from scipy import ndimage

from windml import icing
from windml.errors import InputError, MissingDataError
from windml.icing.paper.cyclegan_networks import Generator, ImagePool, Networks, make_discriminator
from windml.icing.synthesis.accretion import accrete
from windml.icing.synthesis.style import VGGFeatures, gram


def test_ice_covers_the_stated_share_from_the_leading_edge(synthesizer):
    image, mask = np.full((120, 160, 3), 60, np.uint8), np.zeros((120, 160), bool)
    mask[:, 40:120] = True
    image[mask] = np.linspace(90, 210, 120).repeat(80)[:, None]
    model = copy.copy(synthesizer).set_params(leading_edge="left")
    made = list(model.generate([image], [mask], 30))
    changed = np.array([(iced != image).any(-1) for iced, _ in made])
    shares = np.array([share for _, share in made])
    assert not changed[:, :, :20].any()
    assert not changed[:, :, 120:].any()
    assert changed[:, :, :38].any((1, 2)).mean() > 0.6
    assert np.corrcoef(changed[:, mask].mean(1), shares)[0, 1] > 0.9
    assert np.ptp(shares) > 0.4
    assert changed[:, :, 40:60].mean() > 1.8 * changed[:, :, 100:120].mean()
    assert all(iced[-20:, 40:120].mean() > iced[:20, 40:120].mean() + 25 for iced, _ in made)


@given(st.integers(0, 2**31), st.floats(0, 3.2), st.integers(2, 130), st.floats(0.01, 1))
def test_nothing_changes_far_from_the_blade(synthesizer, seed, angle, width, coverage):
    rng, (rows, columns) = np.random.default_rng(seed), np.indices((200, 240))
    across = (rows - rng.uniform(0, 200)) * np.cos(angle) + (columns - 120) * np.sin(angle)
    mask, image = np.abs(across) < width / 2, rng.integers(256, size=(200, 240, 3), dtype=np.uint8)
    iced = accrete(image, mask, synthesizer.textures_[0], coverage, None, rng)
    touched = (iced.image != image).any(2) | iced.ice
    assert ndimage.distance_transform_edt(~mask)[touched].max() <= max(20, width / 4)


def test_the_ridge_thickens_towards_the_tip(synthesizer):
    rows, columns = np.indices((160, 400))
    mask = (rows >= 60) & (rows < 130 - columns / 8) & (columns < 380)
    image = np.where(mask[..., None], 180, np.full((160, 400, 3), 70)).astype(np.uint8)
    model = copy.copy(synthesizer).set_params(leading_edge="top")
    out = np.sum([iced.ice[:60] for iced in model.mark([image] * 12, [mask] * 12)], (0, 1))
    assert out[260:360].sum() > 2 * out[:100].sum() > 0


def test_gram_matrix_by_hand():
    maps = torch.tensor([[[[1.0, 2.0]], [[3.0, 0.0]]]])
    assert gram(maps).tolist() == [[[2.5, 1.5], [1.5, 4.5]]]
    assert gram(maps, torch.tensor([[[[1.0, 0.0]]]])).tolist() == [[[1, 3], [3, 9]]]


def test_vgg19_taps_are_the_papers():
    features = VGGFeatures("vgg19.tv_in1k", pretrained=False)
    assert [tap - 1 for tap in features.taps] == [0, 5, 10, 19, 28, 30]
    assert [m.shape[1] for m in features(torch.rand(1, 3, 32, 32))] == [64, 128, 256, 512, 512, 512]


def test_vgg16_has_its_published_weights():
    stored = load_file(huggingface_hub.hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors"))
    for name, weight in VGGFeatures("vgg16.tv_in1k").layers.state_dict().items():
        assert torch.equal(weight, stored[f"features.{name}"])


@pytest.mark.parametrize("schedule", ["paper", "quick"])
def test_optimisation_lowers_the_loss(park, schedule):
    transfer, losses = icing.StyleTransfer("vgg16.tv_in1k", schedule, size=48), []
    for transfer.steps in (0, 60):
        transfer(park.blades[0], park.ice[0])
        losses.append(transfer.loss)
    assert losses[1] < 0.7 * losses[0]


SAVED_MODEL = """
import sys, tensorflow as tf
module, images = tf.Module(), tf.TensorSpec([None, None, None, 3])
blend = lambda content, style: [(content + tf.reduce_mean(style)) / 2]
module.__call__ = tf.function(blend, input_signature=[images] * 2)
tf.saved_model.save(module, sys.argv[1])
"""


def test_fast_model_is_applied_three_times_through_the_mask(tmp_path, monkeypatch):
    subprocess.run(
        [sys.executable, "-c", SAVED_MODEL, tmp_path / "model"], check=True, capture_output=True
    )
    shutil.make_archive(tmp_path / "fast", "gztar", tmp_path / "model")
    monkeypatch.setenv("WINDML_DATA", str(tmp_path / "cache"))
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    blade, mask = np.zeros((32, 32, 3), np.uint8), np.eye(32, dtype=bool)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/fast.tar.gz"
        model = icing.IceSynthesizer("fast", fast_model=address, size=32).fit(blade + 160)
        [iced] = model.transform(blade, mask)
        server.shutdown()
    np.testing.assert_array_equal(iced[..., 0], 140 * mask)
    with pytest.raises(MissingDataError, match=r"saved_model\.pb"):
        model.set_params(fast_model=tmp_path).transform(blade, mask)


def test_cyclegan_has_the_published_size():
    networks = Generator(), make_discriminator()
    assert [round(sum(w.numel() for w in n.parameters()) / 1e6, 3) for n in networks] == [
        11.378,
        2.765,
    ]
    assert networks[1](torch.zeros(1, 3, 256, 256)).shape == (1, 1, 30, 30)
    pool = ImagePool()
    pool.swap(torch.zeros(50, 1))
    assert 0.05 < (pool.swap(torch.ones(40, 1)) == 0).float().mean() < 0.7


def test_cyclegan_learns_and_takes_a_generator(park, tmp_path):
    summer = park.blades[:16, ::3, ::4]
    winter = (summer[::-1] * [0.5, 0.8, 1]).astype(np.uint8)
    settings = {"image_size": 32, "width": 12, "blocks": 1, "batch_size": 2, "random_state": 0}
    model = icing.CycleGAN(epochs=25, **settings).fit(summer, winter)
    made = np.stack(model.transform(summer))
    assert model.history_.loss.iloc[-1] < 0.6 * model.history_.loss[0]
    assert abs(made[..., 0].mean() - winter[..., 0].mean()) < 0.5 * (
        summer[..., 0].mean() - winter[..., 0].mean()
    )
    torch.save(model.generator_.state_dict(), tmp_path / "net_G.pth")
    loaded = icing.CycleGAN.from_generator(tmp_path / "net_G.pth", image_size=32)
    np.testing.assert_array_equal(loaded.transform(summer), made)
    torch.save(Networks(4, 1).state_dict(), tmp_path / "other.pth")
    with pytest.raises(InputError, match=r"other\.pth holds no"):
        icing.CycleGAN.from_generator(tmp_path / "other.pth")


def test_experiment_crosses_everything(park, elsewhere, tmp_path):
    result = icing.compare_methods(
        {"A": icing.simulate_park(3), "B": elsewhere},
        networks=["mobilenetv2_100.ra_in1k"],
        synthesizer=icing.IceSynthesizer("quick", steps=1, size=32),
        cyclegan=icing.CycleGAN(image_size=32, width=4, blocks=1, epochs=1),
        n_synthetic=4,
        image_size=32,
        epochs=1,
    )
    assert len(result.table.drop_duplicates(["target", "frozen", "synthesis"])) == 12
    assert result.confusion[0].to_numpy().sum() == 9
    icing.plot_comparison(result.table).savefig(tmp_path / "comparison.png")
