"""From radar files to masks and repaired volumes."""

from functools import partial

from sklearn.ensemble import RandomForestClassifier

from benchmarks.clutter import SCANS, TURBINES
from benchmarks.peers import radar
from benchmarks.speed.race import benchmark, cold, copies, warm
from windml import clutter

WHOLE = [SCANS / "KLOT20210729_123848_V06", SCANS / "KLOT20210625_075154_V06"]
SHORT = SCANS / "KTLX20140101_000627_V06.gz"
SWEEPS = {"clear air": "KLOT20220317_000842_V06", "snow": "KLOT20210215_212114_V06"}


@benchmark
def run(scratch, tiny):
    """Clutter, on real scans."""
    detector = clutter.ClutterDetector.pretrained()
    for count in (1,) if tiny else (1, 10):
        folder, size = copies(WHOLE, count, scratch / str(count)), f"{count} volumes"
        yield warm(
            "detect",
            size,
            lambda folder=folder: [detector.detect(path) for path in folder.iterdir()],
            partial(radar.read, folder),
        )
        command = ["clutter", "detect", folder, "-o", scratch / "found"]
        yield cold("detect", size, [*command, "--plot", "none"], ["radar", folder])
        yield cold("detect, with maps", size, command, ["radar", folder])
    count = 1 if tiny else 100
    folder = copies(WHOLE, count, scratch / "many")
    yield cold(
        "detect", f"{count} volumes", ["clutter", "detect", folder, *command[3:], "--plot=none"]
    )

    volume, copy = SHORT if tiny else WHOLE[0], scratch / "copy.nc"
    repair = partial(clutter.repair_file, detector=detector, turbines=TURBINES, volume=True)
    if not tiny:  # The commands below run the same code.
        ours, theirs = partial(repair, volume, copy), partial(radar.convert, volume, copy)
        yield warm("repair", "whole volume", ours, theirs)
    command = ["clutter", "repair", volume, "--turbines", TURBINES, "--volume", "-o", scratch]
    yield cold("repair", "whole volume", [*command, "--plot=none"], ["radar", volume, copy])

    scans, turbines = clutter.simulate_scans(1) if tiny else (SCANS, TURBINES)
    paper = clutter.ClutterDetector.paper(random_state=0).fit(scans, turbines)
    blocks, forest = clutter.training_blocks(scans, turbines, random_state=0), paper.classifier_
    peer = RandomForestClassifier(**forest.forest_settings_, n_jobs=-1, random_state=0)
    peer.fit(blocks[forest.features_].to_numpy(), blocks["clutter"])
    for weather, name in list(SWEEPS.items())[: 1 if tiny else None]:
        sweep = clutter.read_sweep(SCANS / name)
        theirs = partial(radar.forest, peer, forest.features_, sweep)
        yield warm("forest", weather, partial(paper.detect, sweep), theirs)
