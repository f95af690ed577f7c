"""Run one benchmark by name."""

import argparse
import warnings
from importlib import import_module

from windml.errors import DataWarning

BENCHMARKS = {
    "clutter-quality": ("clutter", "quality"),
    "clutter-repair": ("clutter_repair", "quality"),
    "clutter-network": ("clutter_network", "quality"),
    "clutter-archive": ("clutter_archive", "quality"),
    "faults-quality": ("faults", "quality"),
    "faults-triage": ("faults", "triage"),
    "health-quality": ("health", "quality"),
    "health-memory": ("health", "memory"),
    "faults-risk": ("faults", "risk"),
    "blade-masks": ("blades.scores", "quality"),
    **{f"damage-{name}": ("damage", name) for name in ("quality", "small", "scratch", "paper")},
    **{f"damage-{name}": ("damage_boxes", name) for name in ("boxes", "pretrained", "inspect")},
    **{f"tower-{name}": ("tower_radar", name) for name in ("quality", "uwb")},
    **{f"icing-{name}": ("icing", name) for name in ("paper", "masks", "speed")},
    "icing-winter": ("winter.scores", "quality"),
    "icing-peer": ("winter.scores", "peer"),
    "icing-month": ("winter.events", "quality"),
    **{
        f"speed-{name}": (f"speed.{name}", "run")
        for name in ("start", "clutter", "faults", "images", "training", "tower")
    },
}


def main(command=None):
    """Run the benchmark that the command line names."""
    parser = argparse.ArgumentParser(description="Data is read from the folder WINDML_DATA.")
    parser.add_argument("name", choices=BENCHMARKS)
    parser.add_argument("--seeds", type=int, help="repeats with different seeds: 3, or 1 if tiny")
    parser.add_argument(
        "--tiny", action="store_true", help="only check that it runs; the figures mean nothing"
    )
    arguments = parser.parse_args(command)
    module, function = BENCHMARKS[arguments.name]
    seeds = range(arguments.seeds or (1 if arguments.tiny else 3))
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        getattr(import_module(f"benchmarks.{module}"), function)(seeds, tiny=arguments.tiny)


if __name__ == "__main__":
    main()
