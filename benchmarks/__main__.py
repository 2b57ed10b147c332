"""Run benchmarks and print their figures. With no name, run those that measure speed."""

import argparse
import importlib
import os
import sys

from benchmarks.figures import show

SPEED = ("core", "ingest", "capacity", "reading", "sending", "pages", "models_plate")
STUDIES = (
    "qualification",
    "sensors",
    "faults",
    "install",
    "models_beam",
    "models_unseen",
    "models_alarm",
)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"speed: {', '.join(SPEED)}; long studies: {', '.join(STUDIES)}",
    )
    parser.add_argument("--quick", action="store_true", help="smaller inputs and fewer repeats")
    parser.add_argument("--seed", type=int, help="repeat the qualification that printed this")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*SPEED, *STUDIES}:
        parser.error(
            f"no benchmark is named {min(unknown)}; there are {', '.join(SPEED + STUDIES)}"
        )
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Before NumPy loads: ratios are for one core.

    missed = []
    for name in arguments.names or SPEED:
        module = importlib.import_module(f"benchmarks.{name}")
        print(f"\n{name}: {module.__doc__.splitlines()[0]}", flush=True)
        seeded = {"seed": arguments.seed} if name == "qualification" else {}
        figures = module.measure(arguments.quick, **seeded)
        show(figures)
        missed += [figure.name for figure in figures if figure.met is not None and not figure.met]
    if missed:
        sys.exit(f"\nTargets missed: {len(missed)}")


if __name__ == "__main__":
    main()
