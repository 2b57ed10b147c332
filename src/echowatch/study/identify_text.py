"""An identification in a few lines."""

import numpy as np

from echowatch.study.identify_result import Ensemble, Identification


def summary(result: Identification | Ensemble) -> str:
    found = result.single if isinstance(result, Ensemble) else result
    lines = [*_model(found), "", *_modes(found)]
    if isinstance(result, Ensemble):
        lines += ["", *_ensemble(result)]
    return "\n".join(lines)


def _model(found: Identification) -> list[str]:
    details = found.details
    if found.model == "tvar":
        return [
            f"TVAR at {band['sample_rate_hz']:.7g} Hz: order {band['order']}, "
            f"dimension {band['dimension']}, grey degree {band['grey_degree']:.3f}"
            for band in details["bands"]
            if band["order"] or band is details["bands"][0]
        ]
    return [
        f"RML-TAR at {found.bands[0].band.rate_hz:.7g} Hz: order {found.order}, "
        f"forgetting factor {details['forgetting']:g}, RSS/SSS {details['rss_sss']:.2g}",
        f"The residuals are {'white' if details['white'] else 'not white'} "
        f"(p = {details['whiteness_p']:.2g}).",
    ]


def _modes(found: Identification) -> list[str]:
    if not found.modes:
        return ["No physical modes were found."]
    lines = [f"mode{'median Hz':>12}{'lowest Hz':>12}{'highest Hz':>12}{'damping':>9}{'seen':>6}"]
    checks = found.details.get("stationary_check") or [None] * len(found.modes)
    for number, (mode, check) in enumerate(zip(found.modes, checks, strict=True), start=1):
        seen = mode.seen if mode.seen.any() else slice(None)
        figures = np.quantile(mode.frequency_hz[seen], [0.5, 0, 1])
        line = f"{number:>4}" + "".join(f"{_hertz(figure):>12}" for figure in figures)
        line += f"{np.median(mode.damping[seen]):>9.2%}{mode.seen.mean():>6.0%}"
        if check:
            line += (
                f"  random decrement: {_hertz(check['frequency_hz'])} Hz, {check['damping']:.2%}"
            )
        lines.append(line)
    return lines


def _hertz(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:#.4g}"


def _ensemble(result: Ensemble) -> list[str]:
    lines = [
        f"This reading's 95% band holds {result.band_covers:.0%} of the others' parameters.",
        f"It is wider than their spread {result.band_wider:.0%} of the time.",
    ]
    for arrival in result.arrivals:
        slope = "" if arrival.slope_per_c is None else f", {arrival.slope_per_c:+.2g} per C"
        lines.append(
            f"Envelope peak at {arrival.time_s * 1e6:.1f} us: mean {arrival.peaks.mean():.4g}, "
            f"deviation {arrival.peaks.std(ddof=1):.2g}{slope}"
        )
    return lines
