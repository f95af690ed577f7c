"""From image files to labels, explanations and exports."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from types import SimpleNamespace

import numpy as np
import onnxruntime
import torch
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

import windml
from benchmarks.damage import tasks
from benchmarks.peers import images
from benchmarks.speed.race import benchmark, cold, copies, warm
from windml import damage, icing
from windml.datasets import open_image

RESNET, MOBILENET = "resnet18.tv_in1k", "mobilenetv2_100.ra_in1k"
DEFAULT = damage.DamageClassifier().network
TITLES = {RESNET: "ResNet-18", MOBILENET: "MobileNetV2", DEFAULT: "DINOv2"}
FULL = SimpleNamespace(
    side=224,
    per_class=12,
    predicted={RESNET: (1, 100, 1000), MOBILENET: (1, 100, 1000), DEFAULT: (1, 100)},
    exports=("float", "int8"),
    explained=(1, 100),
    quick=MOBILENET,  # The network that takes the many photos and frames.
    many=10_000,
    monitored=(300, 3000),
)
TINY = SimpleNamespace(
    side=32,
    per_class=3,
    predicted={RESNET: (1,)},
    exports=("int8",),
    explained=(1,),
    quick=RESNET,
    many=2,
    monitored=(2,),
)


def count_gflop(network, *shape):
    """Return the work of one sample's forward pass."""
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, *shape))
    return counter.get_total_flops() / 1e9


def _run_export(path, folder, side):
    """Return a call that labels a folder with an exported model, one photo on each core."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)

    def label(file):
        photo = open_image(file, at_least=side).resize((side, side), Image.Resampling.BILINEAR)
        return session.run(None, {"images": np.asarray(photo)[None]})

    def label_all():
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return list(pool.map(label, folder.iterdir()))

    return label_all


@benchmark
def run(scratch, tiny):
    """Images, on real drone photos of 640×640."""
    size = TINY if tiny else FULL
    fans, path, weights = tasks()["fans by turbine"], scratch / "m.windml", scratch / "m.pt"
    some, side = fans.groupby("label").sample(size.per_class, random_state=0), size.side

    @cache
    def photos(count):
        return copies(fans.path, count, scratch / str(count))

    for name, counts in size.predicted.items():
        model, job = (
            damage.DamageClassifier(name, image_size=side, random_state=0),
            f"predict, {TITLES[name]}",
        )
        if name != DEFAULT:
            model.set_params(epochs=1)
        model.fit(some.path, some.label).save(path)
        torch.save(images.create(name, pretrained=True).state_dict(), weights)
        model, peer = windml.load(path), images.load(name, weights)
        gflop = count_gflop(peer, 3, side, side)
        for count in counts:
            folder, amount = photos(count), f"{count} photos"
            theirs = partial(images.predict, peer, folder, side)
            ours = partial(model.predict_proba, folder)
            yield (last := warm(job, amount, ours, theirs, count * gflop))
            yield warm(
                f"{job}, labels alone", amount, partial(model.predict, folder), last["peer s"]
            )
            command = ["damage", "predict", folder, "--model", path]
            yield cold(job, amount, command, ["images", "predict", name, weights, folder, side])
        for kind in size.exports:
            samples = some.path if kind == "int8" else None
            windml.vision.export_onnx(model, exported := scratch / "m.onnx", int8=samples)
            ours = _run_export(exported, folder, side)
            yield warm(f"{job} exported in {kind}", amount, ours, last["peer s"])
        if name == RESNET:
            for count in size.explained:
                ours = partial(model.explain, photos(count))
                theirs = partial(images.explain, peer, photos(count), side)
                yield warm("explain", f"{count} photos", ours, theirs)
            script = ["images", "export", name, weights, exported, side]
            yield cold("export", TITLES[name], ["export", path, "-o", exported], script)
        if name == size.quick:
            command = ["damage", "predict", photos(size.many), "--model", path]
            yield cold(job, f"{size.many} photos", command)
    park = icing.simulate_park(6)
    detector = icing.IceDetector.paper(network=size.quick, image_size=side, frozen=True, epochs=1)
    detector.fit(park.test, park.test_labels).save(path)
    for count in size.monitored:
        frames = copies(
            fans.path, count, scratch / f"cam{count}", lambda n, _: f"{17e8 + n:.0f}.jpg"
        )
        command = ["icing", "monitor", frames, "--model", path, "-o", scratch / "events"]
        yield cold(f"monitor, {TITLES[size.quick]}", f"{count} frames", command)
