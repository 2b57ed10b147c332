"""One figure that shows a record, its model and its modes."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from echowatch.dsp.modal.series import Floats, spectrogram
from echowatch.errors import InputError
from echowatch.study.identify_result import Ensemble, Identification

_RANGE_DB = 60
_MOST_POINTS = 4000
_PARAMETERS_SHOWN = 3


def plot(result: Identification | Ensemble, path: Path, title: str = "") -> None:
    """Write the figure. The file's ending sets the format, such as .png, .svg or .pdf."""
    figure = draw(result, title)
    ending = path.suffix.lower().lstrip(".")
    if ending not in ("png", "svg", "pdf", "jpg", "jpeg"):
        raise InputError(f"{path}: a plot's name must end in .png, .svg, .pdf or .jpg")
    try:
        figure.savefig(path, format=ending, dpi=110)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def draw(result: Identification | Ensemble, title: str = "") -> Figure:
    ensemble = result if isinstance(result, Ensemble) else None
    found = result.single if isinstance(result, Ensemble) else result
    layout = [["record", "record"], ["spectrogram", "psd"], ["frequency", "damping"]]
    if found.model == "tar":
        layout += [
            ["parameters", "selection" if len(found.details["trials"]) > 1 else "parameters"]
        ]
    layout += [["bands", "peaks"]] if ensemble else []
    figure = Figure(figsize=(13, 2.8 * len(layout)), layout="constrained")
    axes = figure.subplot_mosaic(layout)  # type: ignore[arg-type]
    name = "RML-TAR" if found.model == "tar" else "TVAR"
    figure.suptitle(f"{title}  {name}, order {found.order}".strip(), parse_math=False)
    _record(axes["record"], found, ensemble)
    _spectra(axes["spectrogram"], axes["psd"], found)
    _modes(axes["frequency"], axes["damping"], found)
    if found.model == "tar":
        _parameters(axes["parameters"], found)
    if "selection" in axes:
        _selection(axes["selection"], found)
    if ensemble:
        _bands(axes["bands"], ensemble)
        _peaks(axes["peaks"], ensemble)
    for key in axes.keys() - {"selection", "peaks"}:
        axes[key].xaxis.set_major_formatter(EngFormatter("s"))
        axes[key].set_xlim(found.start_s, found.time_s[-1])
    for key in ("spectrogram", "psd", "frequency"):
        axes[key].yaxis.set_major_formatter(EngFormatter("Hz"))
        axes[key].yaxis.set_minor_formatter(NullFormatter())
    return figure


def _record(axes: Axes, found: Identification, ensemble: Ensemble | None) -> None:
    band = found.bands[0].band
    if ensemble:
        low, high = (ensemble.mean + side * 3 * ensemble.deviation for side in (-1, 1))
        axes.fill_between(ensemble.sample_s, low, high, color="C1", alpha=0.6, linewidth=0)
        axes.plot(ensemble.sample_s, ensemble.mean, linewidth=0.7)
        axes.set_title("Mean of the readings, with 3 deviations either way")
        return
    starts = np.arange(0, len(band.samples), max(1, len(band.samples) // _MOST_POINTS))
    extremes = [reduce.reduceat(band.samples, starts) for reduce in (np.minimum, np.maximum)]
    times_s = found.start_s + np.repeat(starts, 2) / band.rate_hz
    axes.plot(times_s, np.column_stack(extremes).ravel(), linewidth=0.7)
    axes.set_title(f"Record, at {EngFormatter('Hz', places=1)(band.rate_hz)}")


def _spectra(measured: Axes, modelled: Axes, found: Identification) -> None:
    band = found.bands[0].band
    highest_hz = max((1.5 * mode.frequency_hz.max() for mode in found.modes), default=np.inf)
    top_hz = min(band.high_hz, highest_hz)
    window = int(np.clip(3 * len(band.samples) ** 0.5 - 42, 24, 4096))
    centres, power = spectrogram(band.samples, window, 400, max(window, 256) + 1)
    frequency_hz = np.linspace(0, band.rate_hz / 2, power.shape[1])
    shown = frequency_hz <= top_hz
    fine_hz = np.linspace(0, top_hz, 600)
    measured_db = _decibels(2 * power[:, shown] / band.rate_hz)
    scale = Normalize(measured_db.max() - _RANGE_DB, measured_db.max())
    times_s = found.start_s + centres / band.rate_hz
    measured.pcolormesh(times_s, frequency_hz[shown], measured_db.T, norm=scale, rasterized=True)
    modelled_db = _decibels(found.psd(fine_hz))
    mesh = modelled.pcolormesh(found.time_s, fine_hz, modelled_db.T, norm=scale, rasterized=True)
    modelled.figure.colorbar(mesh, ax=modelled, label="dB re 1 unit²/Hz")
    measured.set(title="Spectrogram", ylim=(0, top_hz))
    modelled.set(title="Frozen-time spectrum of the model", ylim=(0, top_hz))


def _decibels(power: Floats) -> Floats:
    return 10 * np.log10(power + 1e-300)


def _modes(frequency: Axes, damping: Axes, found: Identification) -> None:
    for number, mode in enumerate(found.modes):
        for axes, values in ((frequency, mode.frequency_hz), (damping, 100 * mode.damping)):
            axes.plot(found.time_s, values, ":", color=f"C{number}", linewidth=0.8)
            seen = np.where(mode.seen, values, np.nan)
            axes.plot(found.time_s, seen, color=f"C{number}", label=f"mode {number + 1}")
    frequency.set_title("Natural frequency (dotted where not seen)" if found.modes else "No modes")
    damping.set(title="Damping ratio", ylabel="%")
    if found.modes and found.modes[-1].frequency_hz.min() > 4 * found.modes[0].frequency_hz.max():
        frequency.set_yscale("log")
        frequency.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    if found.modes:
        damping.legend(ncols=4, fontsize="small")


def _parameters(axes: Axes, found: Identification) -> None:
    frozen = found.bands[0]
    shown = frozen.coefficients.T[:_PARAMETERS_SHOWN]
    for lag, value in enumerate(shown):
        reach = 1.96 * np.asarray(frozen.deviations)[:, lag]
        axes.plot(found.time_s, value, linewidth=1, label=f"$a_{lag + 1}$")
        axes.fill_between(found.time_s, value - reach, value + reach, alpha=0.25)
    low, high = np.quantile(shown, [0.01, 0.99])
    margin = 0.4 * (high - low) + 0.1
    axes.set(title="First parameters, with 95% bands", ylim=(low - margin, high + margin))
    axes.legend(ncols=3, fontsize="small")


def _selection(axes: Axes, found: Identification) -> None:
    orders, bic, error = (
        [trial[name] for trial in found.details["trials"]] for name in ("order", "bic", "rss_sss")
    )
    axes.plot(orders, bic, "o-", markersize=3)
    axes.axvline(found.order, color="grey", linestyle=":")
    axes.set(title="Each order at its best forgetting factor", xlabel="order")
    axes.locator_params(axis="x", integer=True)
    axes.set_ylabel("BIC", color="C0")
    other = axes.twinx()
    other.semilogy(orders, np.maximum(error, 1e-20), "s-", color="C1", markersize=3)
    other.set_ylabel("RSS/SSS", color="C1")


def _bands(axes: Axes, ensemble: Ensemble) -> None:
    found = ensemble.single
    own = np.asarray(found.bands[0].deviations)[:, 0]
    axes.semilogy(found.time_s, own + 1e-12, label="from one reading's covariance")
    axes.semilogy(found.time_s, ensemble.parameter_deviation[:, 0] + 1e-12, label="across readings")
    axes.set_title("Deviation of $a_1$")
    axes.legend(fontsize="small")


def _peaks(axes: Axes, ensemble: Ensemble) -> None:
    celsius = ensemble.temperatures_c
    for arrival in ensemble.arrivals:
        across = np.arange(len(arrival.peaks)) if celsius is None else celsius
        change = 100 * (arrival.peaks / (arrival.peaks.mean() or 1.0) - 1)
        axes.plot(across, change, ".", label=f"at {EngFormatter('s', places=1)(arrival.time_s)}")
    axes.set(title="Envelope peaks", ylabel="% from the mean")
    axes.set_xlabel("reading" if celsius is None else "temperature, °C")
    if ensemble.arrivals:
        axes.legend(fontsize="small")
