"""Every promise about detection, on fresh seeds, with the classic method beside each figure.

"A plant" has held set points, thermometer error, drift, jitter and interference all at once.
"""

import secrets
import sys
from functools import partial

from benchmarks import qualification_awkward as awkward
from benchmarks import qualification_defects as defects
from benchmarks import qualification_healthy as healthy
from benchmarks import qualification_paper as paper
from benchmarks import qualification_pipe as pipe
from benchmarks import qualification_shadows as shadows
from benchmarks import qualification_sites as sites
from benchmarks import qualification_welds as welds
from benchmarks.figures import Figure


def measure(quick: bool = False, seed: int | None = None) -> list[Figure]:
    seed = secrets.randbelow(10**6) if seed is None else seed
    print(f"To repeat this run, add --seed {seed}", flush=True)
    share = 10 if quick else 1
    studies = [
        partial(healthy.in_a_plant, seed, 100 // share, 1 if quick else 2),
        partial(defects.in_a_plant, seed, 20 if quick else 100),
        *(
            partial(defects.beside_the_classic_size, seed, n, 200 // share)
            for n in defects.CLIMATES
        ),
        partial(shadows.after_a_large_defect, seed, 100 // share),
        partial(healthy.at_new_temperatures, seed, 2 if quick else 12),
        partial(awkward.with_few_echoes, seed, 40 // share),
        partial(awkward.with_few_echoes, seed, 40 // share, jitter_samples=1),
        partial(awkward.with_poor_thermometers, seed, 40 // share),
        *(partial(sites.at_random_sites, seed, kind, 500 // share) for kind in sites.KINDS),
        *(partial(welds.on_welds, seed, kind, 100 // share) for kind in sites.KINDS),
        *(partial(paper.with_100_baselines, seed, case, 200 // share) for case in paper.CASES),
        partial(paper.with_one_reading, seed, 4000 if quick else 16_000),
        pipe.every_channel,
    ]
    figures = [Figure("seed", str(seed))]
    for study in studies:
        figures += (found := study())
        for figure in found:  # The whole run is long.
            print(f"{figure.name}: {figure.value}", file=sys.stderr, flush=True)
    return figures
