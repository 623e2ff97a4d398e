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
                "x baseline": f"{ratio:.{2 if ratio >= 0.05 else 4}f}" if ratio else "",
                "Target": f"{target:.3g}{', missed' * (ratio < target)}" if target and ratio else "",
                "Share of limit": f"{row['share_of_limit']:.0%} {row['limit']}" if row["limit"] else "",
                "Error": "" if row["error"] is None else f"{row['error']:.0e}",
                "Extra memory": "" if row["extra_bytes"] is None else format_bytes(row["extra_bytes"]),
            }


def table(report: dict[str, Any]) -> str:
    """Return the report as text. A column that is empty in every row is left out."""
    lines = list(_lines(report))
    widths = {name: max(len(name), *(len(x[name]) for x in lines)) for name in lines[0] if any(x[name] for x in lines)}
    rules = {name: "-" * width for name, width in widths.items()}
    device, limits = report["device"], report["limits"]
    rates = ", ".join(f"{mode} {_rate(flops)}" for mode, flops in limits["flops"].items())
    return "\n".join(
        [
            f"{device['name']}, {device['compute_units']} compute units, {device['driver']}; "
            + ", ".join(f"{name} {value}" for name, value in (report["versions"] | report["environment"]).items()),
            f"Limits: {rates}; {limits['bytes'] / 1e9:.0f} GB/s.",
            "",
            *(
                "| " + " | ".join(line[name].ljust(width) for name, width in widths.items()) + " |"
                for line in ({name: name for name in widths}, rules, *lines)
            ),
            *(_sweep_lines(report["sweep"]) if report.get("sweep") else ()),
        ]
    )


def _sweep_lines(sweep: dict[str, Any]) -> Iterator[str]:
    targets = sweep["targets"]
    yield (
        f"\nSweep of {sweep['count']} cases, seed {sweep['seed']}: geometric mean {sweep['geometric_mean']:.2f} "
        f"(target {targets['geometric_mean']}), {sweep['slower_than_baseline']} slower than the baseline. "
        f"The worst (target {targets['worst']}):\n"
    )
    yield from (f"- {case['times_baseline']:.2f}: {case['name']}" for case in sweep["worst"])


def _plot_sweep(report: dict[str, Any], figure: Any) -> None:
    sweep, axes = report["sweep"], figure.subplots()
    cases = report["cases"][-sweep["count"] :]
    for dtype in sorted({case["dtype"] for case in cases}):
        rows = [case["rows"] for case in cases if case["dtype"] == dtype]
        axes.scatter([x[1]["seconds"] for x in rows], [x[0]["times_baseline"] for x in rows], s=14, label=dtype)
    axes.axhline(1, color="black", linewidth=0.8)
    mean = sweep["geometric_mean"]
    axes.axhline(mean, color="grey", linestyle="--", linewidth=0.8, label=f"geometric mean, {mean:.2f}")
    axes.set(xscale="log", xlabel="the baseline's time, in seconds", ylabel=_RATIO)
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:g}")
    figure.legend(loc="outside lower center", ncols=4, frameon=False)


def plot(report: dict[str, Any], path: Path) -> None:
    """Save a plot of double-product's speed relative to the baseline: a bar for each case, or in a sweep, a point."""
    from matplotlib.figure import Figure

    figure, device = Figure(figsize=(6.4, 4.4), layout="constrained"), report["device"]
    (_plot_sweep if report.get("sweep") else _plot_bars)(report, figure)
    figure.axes[0].spines[["top", "right"]].set_visible(False)
    cores = f", {device['compute_units']} cores" * (device["kind"] == "cpu")
    figure.suptitle(f"sdgemm, double-product: {device['name'].removeprefix('pthread-')}{cores}")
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
