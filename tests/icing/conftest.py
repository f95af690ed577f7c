import pytest

from windml import icing


@pytest.fixture(scope="session")
def park():
    return icing.simulate_park(24)


@pytest.fixture(scope="session")
def elsewhere():
    return icing.simulate_park(2, random_state=1)


@pytest.fixture(scope="session")
def synthesizer(elsewhere):
    return icing.IceSynthesizer(random_state=0).fit(elsewhere.ice[:1], elsewhere.ice_masks[:1])


@pytest.fixture(scope="session")
def classifier(park, elsewhere):
    small = icing.IceDetector("resnet18.tv_in1k", image_size=112)
    how = {
        "ice_masks": elsewhere.ice_masks,
        "n_synthetic": 160,
        "detector": small,
        "random_state": 0,
    }
    return icing.adapt(park.background, park.blades, elsewhere.ice, **how)


@pytest.fixture(scope="session")
def finder():
    return icing.IceFinder.pretrained()
