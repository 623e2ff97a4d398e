"""The `sdgemm multiply` command, which multiplies the matrices in two files."""

import re
import sys
import time
from collections.abc import Callable
from functools import partial
from math import prod

import click
import numpy as np

from ...core.arithmetic import DOUBLE_PRODUCT, FLOAT_PRODUCT, MODES
from ...core.choices import Mode, Outputs
from ...gemm.functions import explain, sdgemm
from ..files import Answers, check_output, open_outputs
from .common import (
    axis_of,
    device_option,
    file_options,
    read_exactly,
    read_operands,
    read_rounded,
    trans_a_option,
    trans_b_option,
)
from .pairing import LabelledAxis, PairBy, order_by_label

_MOST_ON_A_TERMINAL = 1000  # the most elements that are printed to a terminal
_BLOCK_VALUES, _BLOCK_COLUMNS = 1 << 20, 1 << 16  # the size of the blocks in which a printed result is computed


def _size(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    """Parse a size such as 64MiB into bytes, as a click callback."""
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])i?)?b?", text.lower())):
        raise click.BadParameter(f"{text!r} is not a size. Write it like 500000, 64MiB or 2G.")
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))


@click.command("multiply")
@click.argument("a")
@click.argument("b")
@click.option("--cd", "cd_out", metavar="OUT", help="Write the float64 result here (.npy, .mtx or .csv).")
@click.option("--c", "c_out", metavar="OUT", help="Write its float32 rounding here.")
@click.option(
    "--mode",
    type=click.Choice(MODES),
    default=FLOAT_PRODUCT,
    show_default=True,
    help="double-product is more accurate, and usually faster. It alone reads text and float64 without rounding them.",
)
@click.option("--float32", is_flag=True, help="Round A and B to float32 in double-product too.")
@trans_a_option
@trans_b_option
@file_options
@click.option("--alpha", type=float, default=1.0, show_default=True)
@click.option("--beta", type=float, default=0.0, show_default=True)
@click.option("--cd-in", metavar="FILE", help="The CD that --beta multiplies.")
@device_option
@click.option("--memory-limit", metavar="SIZE", callback=_size, help="Working memory, such as 64MiB.")
@click.option("--verbose", "-v", is_flag=True, help="Print the plan and the time taken on stderr.")
def command(
    a: str,
    b: str,
    cd_out: str | None,
    c_out: str | None,
    mode: Mode,
    float32: bool,
    trans_a: bool,
    trans_b: bool,
    answers: list[Answers],
    pair_by: PairBy | None,
    alpha: float,
    beta: float,
    cd_in: str | None,
    device: str | None,
    memory_limit: int | None,
    verbose: bool,
) -> None:
    """Compute CD = alpha * A @ B + beta * CD.

    A and B are .npy, FILE.npz:NAME, FILE.safetensors:NAME, Matrix Market or delimited text files.
    With no output file named, CD is printed. A large result is not printed to a terminal.
    """
    if beta != 0 and not cd_in:
        raise ValueError(f"--beta is {beta}, which needs the CD to multiply. Pass --cd-in FILE.")
    if cd_in and beta == 0:
        raise ValueError("--cd-in would be ignored, because --beta is 0. To add to it, pass --beta 1.")
    files = {name: path for name, path in (("cd", cd_out), ("c", c_out)) if path is not None}
    for path in files.values():
        check_output(path, 2)

    read = partial(read_exactly if mode == DOUBLE_PRODUCT and not float32 else read_rounded, keep_bfloat16=True)
    left, right = read_operands(a, b, trans_a, trans_b, answers, pair_by, read)
    x, y, depth = left.values, right.values, left.values.shape[-1]
    outputs: Outputs = "both" if len(files) == 2 else "c" if c_out else "cd"
    plan = explain(x, y, alpha, outputs=outputs, mode=mode, device=device, memory_limit=memory_limit)
    shape = (*np.broadcast_shapes(x.shape[:-2], y.shape[:-2]), x.shape[-2], y.shape[-1])
    if not files and prod(shape) > _MOST_ON_A_TERMINAL and sys.stdout.isatty():
        raise ValueError(
            f"The result has shape {shape}, too large for a terminal. Name a file with --cd or --c, or redirect it."
        )
    old = None
    if cd_in:
        axes = axis_of(a, left, 0, trans_a), axis_of(b, right, 1, trans_b)
        old = _read_cd(cd_in, answers[2], shape, axes, pair_by)
    for path in files.values():
        check_output(path, len(shape))

    seconds = 0.0
    is_one_call = bool(files) or (len(shape) == 2 and prod(shape) <= _BLOCK_COLUMNS)

    def compute(
        x: np.ndarray, y: np.ndarray, old: np.ndarray | None, cd: np.ndarray | None = None, c: np.ndarray | None = None
    ) -> None:
        """Compute the product, or one block of it, into `cd` and `c`. `old` is the CD that beta multiplies."""
        nonlocal seconds
        if old is not None and cd is not None:
            cd[...] = old
        elif old is not None:
            cd = np.asarray(old, np.float64)  # With c as the only output, cd is only read.
        start = time.perf_counter()
        sdgemm(
            x,
            y,
            alpha,
            beta,
            cd,
            c=c,
            outputs=outputs,
            mode=mode,
            device=plan.device,
            memory_limit=memory_limit,
            progress=sys.stderr.isatty() and plan.step_count > 1 and is_one_call,
        )
        seconds += time.perf_counter() - start

    if files:
        types = {"cd": "float64", "c": "float32"}
        with open_outputs([(path, shape, np.dtype(types[name])) for name, path in files.items()]) as arrays:
            # The outputs are not put in variables, which would keep their files mapped when they are renamed.
            compute(x, y, old, **dict(zip(files, arrays, strict=True)))
            del left, right, x, y, old  # An output may replace an input, which Windows refuses while that is mapped.
    elif prod(shape):
        _print_in_blocks(x, y, old, shape, compute)
    if verbose:
        rate = 2 * prod(shape) * depth / seconds / 1e9 if seconds else 0
        click.echo(f"{plan}\ntime        {seconds:.3g} s, {rate:.1f} GFLOP/s, loading the kernels included", err=True)


def _read_cd(
    spec: str, answers: Answers, shape: tuple[int, ...], axes: tuple[LabelledAxis, LabelledAxis], pair_by: PairBy | None
) -> np.ndarray:
    """Read the CD that beta multiplies, and pair its labels with `axes`, the result's rows and columns."""
    matrix = read_exactly(spec, answers)
    values = matrix.values
    if values.shape != shape:
        raise ValueError(f"--cd-in {spec} has shape {values.shape}. It needs the result's, {shape}.")
    for index, axis in enumerate(axes):
        if (order := order_by_label(axis, axis_of(spec, matrix, index), pair_by)) is not None:
            values = values.take(order, index)
    return values


def _print_in_blocks(
    x: np.ndarray, y: np.ndarray, old: np.ndarray | None, shape: tuple[int, ...], compute: Callable[..., None]
) -> None:
    """Compute and print the result a block at a time, with a blank line between the members of a batch."""
    *batch, m, n = shape
    x, y = (np.broadcast_to(z, (*batch, *z.shape[-2:])) for z in (x, y))
    height = 1 if n > _BLOCK_COLUMNS else _BLOCK_VALUES // n
    for member in np.ndindex(*batch):
        if any(member):
            sys.stdout.write("\n")
        for top in range(0, m, height):
            for left in range(0, n, _BLOCK_COLUMNS):
                rows, columns = slice(top, top + height), slice(left, left + _BLOCK_COLUMNS)
                a, b = x[member][rows], y[member][:, columns]
                cd = np.empty((len(a), b.shape[1]))
                compute(a, b, None if old is None else old[member][rows, columns], cd)
                end = " " if columns.stop < n else "\n"
                sys.stdout.writelines(" ".join(map(repr, row.tolist())) + end for row in cd)
    sys.stdout.flush()
