import pytest

from tests.damage.fakes import GreenScreen
from windml import damage


@pytest.fixture(scope="session")
def surfaces():
    return damage.simulate_surfaces(120, size=64)


@pytest.fixture(scope="session")
def classifier(surfaces):
    return damage.DamageClassifier("resnet18.tv_in1k", image_size=64, random_state=0).fit(*surfaces)


@pytest.fixture
def green_screen(monkeypatch):
    monkeypatch.setattr("windml.vision.BladeSegmenter.pretrained", GreenScreen)
