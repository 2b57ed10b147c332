"""TVAR with automatic selection on records drawn at random: other rates, lengths and modes."""

import time

import numpy as np

from benchmarks.figures import Figure, main
from echowatch.study.identify import identify


def resonator(frequency, damping, rng):
    """A white-noise response of unit deviation. `frequency` is in cycles per sample."""
    poles = np.exp(2 * np.pi * frequency * (-damping + 1j * np.sqrt(1 - damping**2))).tolist()
    state, response = 0j, []
    for pole, force in zip(poles, rng.standard_normal(len(poles)).tolist(), strict=True):
        state = pole * state + force
        response.append(state.imag)
    return np.array(response) / np.std(response)


def random_record(seed):
    """One to six modes that drift, step or swing together, and the truth in cycles per sample."""
    rng = np.random.default_rng(seed)
    share = np.linspace(0, 1, int(np.exp(rng.uniform(np.log(4000), np.log(60_000)))))
    shapes = (0 * share, share, share > rng.uniform(0.3, 0.7), np.sin(2 * np.pi * share) / 2)
    history = 1 - rng.uniform(0.02, 0.2) * shapes[rng.integers(4)]
    ratios = np.cumprod([1, *rng.uniform(1.4, 2.8, rng.integers(6))])
    centres = rng.uniform(0.04, 0.36) / ratios[::-1]
    centres = centres[centres * len(share) >= 150]
    truth = centres[:, None] * history
    damping = np.exp(rng.uniform(np.log(0.003), np.log(0.03)))
    record = sum(10 ** rng.uniform(-1, 0) * resonator(row, damping, rng) for row in truth)
    noise = rng.choice([0, 0.01, 0.05, 0.2]) * record.std()
    return record + noise * rng.standard_normal(len(share)), truth


def close_pair(seed):
    """Two modes 3% to 12% apart, and at least four peak widths, that may drift together."""
    rng = np.random.default_rng(seed)
    share = np.linspace(0, 1, rng.integers(10_000, 40_000))
    lower, gap = np.exp(rng.uniform(np.log([0.02, 0.03]), np.log([0.35, 0.12])))
    truth = np.outer([lower, lower * (1 + gap)], 1 - rng.choice([0, 0.1]) * share)
    damping = gap / rng.uniform(8, 20)
    record = sum(rng.uniform(0.5, 1) * resonator(row, damping, rng) for row in truth)
    return record + 0.05 * record.std() * rng.standard_normal(len(share)), truth


def errors_percent(record, truth):
    """Each mode's mean absolute frequency error, or None if the number of modes is wrong."""
    found = identify(record.astype(np.float32), 1.0)
    if len(found.modes) != len(truth):
        return None
    at = np.rint(found.time_s).astype(int)
    pairs = zip(found.modes, truth, strict=True)
    return [100 * np.abs(mode.frequency_hz / row[at] - 1).mean() for mode, row in pairs]


def noise_record(seed):
    """White, pink or brown, sometimes with heavy tails."""
    rng = np.random.default_rng(seed)
    white = rng.standard_t(rng.choice([3, 1000]), int(10 ** rng.uniform(2.3, 4.5)))
    spectrum = np.fft.rfft(white)
    return np.fft.irfft(spectrum / np.arange(1, len(spectrum) + 1) ** rng.choice([0, 0, 0.5, 1]))


def measure(quick: bool = False) -> list[Figure]:
    seeds = range(10_000, 10_010 if quick else 10_100)
    runs = [errors_percent(*random_record(seed)) for seed in seeds]
    errors = np.concatenate([run for run in runs if run is not None])
    right = sum(run is not None for run in runs)
    figures = [
        Figure("random records with the right number of modes", f"{right} of {len(seeds)}"),
        Figure(
            "their frequency error: median, 95th percentile, %",
            "{:.2f}, {:.2f}".format(*np.quantile(errors, [0.5, 0.95])),
        ),
    ]
    pairs = [errors_percent(*close_pair(seed)) for seed in seeds[: len(seeds) // 2]]
    apart = [run for run in pairs if run is not None]
    value = f"{len(apart)} of {len(pairs)}, median error {np.median(apart):.2f}%"
    figures.append(Figure("close pairs told apart", value))
    for model in ("tvar", "tar"):
        false = sum(bool(identify(noise_record(seed), 1.0, model).modes) for seed in seeds)
        figures.append(Figure(f"noise records given a mode by {model}", f"{false} of {len(seeds)}"))
    rng = np.random.default_rng(0)
    for size in (4000, 30_000) if quick else (4000, 30_000, 1_000_000):
        record = sum(resonator(np.full(size, centre), 0.01, rng) for centre in (0.02, 0.09, 0.2))
        started = time.process_time()
        identify(record, 1.0)
        figures.append(
            Figure(f"tvar on {size:,} samples", f"{time.process_time() - started:.2f} s")
        )
    return figures


if __name__ == "__main__":
    main(measure)
