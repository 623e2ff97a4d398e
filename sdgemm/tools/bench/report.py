"""Presents the figures from run.py as a table, which is also valid Markdown, and as a plot."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...core.arithmetic import DOUBLE_PRODUCT
from ...core.errors import format_bytes

_RATIO = "times as fast as convert, DGEMM, round"


def _time(seconds: float) -> str:
    return f"{seconds * 1e6:.0f} µs" if seconds < 1e-4 else f"{seconds * 1e3:.{3 if seconds < 1 else 5}g} ms"


def _rate(flops: float) -> str:
    value, unit = (flops / 1e12, "TFLOP/s") if flops >= 1e12 else (flops / 1e9, "GFLOP/s")
    return f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def _ratio(ratio: float) -> str:
    return f"{ratio:.{2 if ratio >= 0.05 else 4}f}"


def _lines(report: dict[str, Any]) -> Iterator[dict[str, str]]:
    """Yield each row of the table, as a mapping from column title to text."""
    for case in report["cases"]:
        for index, row in enumerate(case["rows"]):
            ratio, target = row["times_baseline"], row["target"]
            yield {
                "Case": "" if index else case["name"],
                "Method": row["name"],
                "Arrays": row["arrays"] if report["device"]["kind"] == "gpu" else "",
                "Time": _time(row["seconds"]),
                "Host time": _time(row["host_seconds"]) if row["host_seconds"] else "",
                "Rate": _rate(row["flops_per_second"]) if row["flops_per_second"] else "",
                "x baseline": _ratio(ratio) if ratio else "",
                "Target": f"{target:.3g}{', missed' * (ratio < target)}" if target and ratio else "",
                "Share of limit": f"{row['share_of_limit']:.0%} {row['limit']}" if row["limit"] else "",
                "Error": "" if row["error"] is None else f"{row['error']:.0e}",
                "Extra memory": "" if row["extra_bytes"] is None else format_bytes(row["extra_bytes"]),
            }


def _markdown(lines: list[dict[str, str]]) -> Iterator[str]:
    """Yield the lines of a table. A column that is empty in every row is left out."""
    widths = {name: max(len(name), *(len(x[name]) for x in lines)) for name in lines[0] if any(x[name] for x in lines)}
    for line in ({name: name for name in widths}, {name: "-" * width for name, width in widths.items()}, *lines):
        yield "| " + " | ".join(line[name].ljust(width) for name, width in widths.items()) + " |"


def table(report: dict[str, Any]) -> str:
    """Return the report as text."""
    device, limits = report["device"], report["limits"]
    rates = ", ".join(f"{mode} {_rate(flops)}" for mode, flops in limits["flops"].items())
    return "\n".join(
        [
            f"{device['name']}, {device['compute_units']} compute units, {device['driver']}; "
            + ", ".join(f"{name} {value}" for name, value in (report["versions"] | report["environment"]).items()),
            f"Limits: {rates}; {limits['bytes'] / 1e9:.0f} GB/s.",
            "",
            *_markdown(list(_lines(report))),
            *(_sweep_lines(report["sweep"]) if report.get("sweep") else ()),
        ]
    )


def _sweep_lines(sweep: dict[str, Any]) -> Iterator[str]:
    """Yield the sweep's own table, which has a row for each routine."""

    def worst(case: dict[str, Any] | None) -> tuple[str, str]:
        if not case:
            return "", ""
        missed = f" (target {case['target']})" if case["target"] and case["ratio"] < case["target"] else ""
        return _ratio(case["ratio"]) + missed, case["name"].partition(": ")[2]

    titles = "Routine", "Cases", "Mean x peer", "Worst x peer", "That case", "Worst x normal data", "That data"
    rows = [
        (name, str(x["count"]), _ratio(x["geometric_mean"]), *worst(x["worst"]), *worst(x["worst_data"]))
        for name, x in sweep["routines"].items()
    ]
    yield f"\nSweep of {sweep['count']} cases, seed {sweep['seed']}. Means are geometric. Missed targets are shown.\n"
    yield from _markdown([dict(zip(titles, row, strict=True)) for row in rows])


def _plot_sweep(report: dict[str, Any], figure: Any) -> None:
    """Draw a row of points for each routine, one for each case, with a bar at their geometric mean."""
    routines, axes = report["sweep"]["routines"], figure.subplots()
    figure.set_figheight(1.3 + 0.27 * len(routines))
    for row, (name, figures) in enumerate(routines.items()):
        ratios = [case["rows"][0]["times_baseline"] for case in report["cases"] if case.get("routine") == name]
        axes.scatter(ratios, [row] * len(ratios), s=14, color="#2b6cb0", alpha=0.6)
        axes.scatter(figures["geometric_mean"], row, s=120, color="black", marker="|")
    axes.axvline(1, color="black", linewidth=0.8, zorder=0)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(lambda x, _: f"{x:g}" if x >= 1 else f"1/{1 / x:g}")
    axes.set_yticks(range(len(routines)), list(routines))
    axes.set(xlabel="times as fast as its peer; a bar marks the geometric mean")
    axes.invert_yaxis()


def plot(report: dict[str, Any], path: Path) -> None:
    """Save a plot of the speeds: a point for each case of a sweep, or else a bar for each double-product."""
    from matplotlib.figure import Figure

    figure, device = Figure(figsize=(6.4, 4.4), layout="constrained"), report["device"]
    (_plot_sweep if report.get("sweep") else _plot_bars)(report, figure)
    figure.axes[0].spines[["top", "right"]].set_visible(False)
    cores = f", {device['compute_units']} cores" * (device["kind"] == "cpu")
    figure.suptitle(
        f"sdgemm{'' if report.get('sweep') else ', double-product'}: {device['name'].removeprefix('pthread-')}{cores}"
    )
    figure.savefig(path, dpi=110)


def _plot_bars(report: dict[str, Any], figure: Any) -> None:
    bars = [
        (case["name"], next((row["times_baseline"] for row in case["rows"] if row["mode"] == DOUBLE_PRODUCT), None))
        for case in report["cases"]
    ]
    ratios = {name: ratio for name, ratio in bars if ratio}
    if not ratios:
        raise ValueError("--plot draws double-product against the baseline, and one of them was not measured.")
    figure.set_figheight(1.3 + 0.27 * len(ratios))
    axes = figure.subplots()
    colours = ["#2b6cb0" if ratio >= 1 else "#c05621" for ratio in ratios.values()]
    drawn = axes.barh(list(ratios), list(ratios.values()), color=colours)
    axes.bar_label(drawn, fmt="%.2f", padding=3, bbox={"facecolor": "white", "edgecolor": "none", "pad": 0.5})
    axes.axvline(1, color="black", linewidth=0.8, zorder=0)
    axes.set(xlabel=_RATIO, xlim=(0, 1.15 * max(1, *ratios.values())))
    axes.invert_yaxis()
