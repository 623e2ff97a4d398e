"""The kernels of the statistics that are not products."""

from dataclasses import dataclass
from math import prod

from ..core.device import Device
from ..core.launch import Job, Launch
from .elementwise import _Step, each_result_launch
from .sharing import groups_for

_ROW_COST = 64  # what one row of one column or pair costs at worst, in multiply-adds of a large product


@dataclass(frozen=True)
class Formula(_Step):
    """Computes each result from a few inputs (kernels/routines/formula.cl)."""

    path = "formula"

    file: str
    function: str = ""

    def violation(self, device: Device, mode: str) -> None:
        """Its fields are names, not parameters."""

    def launches(self, job: Job, device: Device) -> list[Launch]:
        number = FORMULAS.index(self)  # The native engine tells the kernels of one file apart by their numbers.
        return [each_result_launch(f"routines/{self.file}", job, device, {"FORMULA": self.function, "VARIANT": number})]


FORMULAS = (
    NUMBER := Formula("statistics", "Number"),
    TOTAL := Formula("statistics", "Total"),
    QUOTIENT := Formula("statistics", "Quotient"),
    ONE_UNLESS_NAN := Formula("statistics", "OneUnlessNan"),
    WEIGHED := Formula("statistics", "Weighed"),
    CORRECTED := Formula("statistics", "Corrected"),
    UNLESS_INVALID := Formula("statistics", "UnlessInvalid"),
    SPREAD := Formula("statistics", "Spread"),
    COVARIANCE := Formula("statistics", "Covariance"),
    CORRELATION := Formula("statistics", "Correlation"),
    MERGED := Formula("merge"),
    EXACT_MEAN := Formula("moments", "ExactMean"),
    EXACT_COVARIANCE := Formula("moments", "ExactCovariance"),
    EXACT_CORRELATION := Formula("moments", "ExactCorrelation"),
)


@dataclass(frozen=True)
class Inspection(_Step):
    """Looks over each column's rows, a segment at a time (kernels/routines/inspect.cl)."""

    path = "inspection"
    uncut_axes = ()

    function: str

    def violation(self, device: Device, mode: str) -> None:
        """Its field is a name, not a parameter."""

    def launches(self, job: Job, device: Device) -> list[Launch]:
        defines: dict[str, int | str] = {"INSPECTION": self.function, "VARIANT": INSPECTIONS.index(self)}
        return [_one_work_item_each("routines/inspect", job, device, defines)]


INSPECTIONS = (INVALID_WEIGHTS := Inspection("InvalidWeights"), VARIATION := Inspection("Variation"))


@dataclass(frozen=True)
class Recomputation(_Step):
    """Computes doubtful results again, or summarises a piece of their rows (kernels/routines/recompute.cl)."""

    path = "recomputation"

    to_summaries: bool

    def violation(self, device: Device, mode: str) -> None:
        """Its field is a choice, not a parameter."""

    def slowness(self, device: Device) -> int:
        return _ROW_COST

    def launches(self, job: Job, device: Device) -> list[Launch]:
        return [_one_work_item_each("routines/recompute", job, device, {"TO_SUMMARIES": self.to_summaries})]


RECOMPUTATIONS = (TO_RESULTS := Recomputation(False), TO_SUMMARIES := Recomputation(True))


def _one_work_item_each(file: str, job: Job, device: Device, defines: dict[str, int | str]) -> Launch:
    """Build the launch of a kernel that shares out its tasks' results one by one."""
    threads = 1 if device.kind == "cpu" else min(128, device.max_threads)
    groups = groups_for(job.tasks * job.shape[2] * job.shape[3], threads, _ROW_COST * prod(job.shape), device)
    return job.launch(job.kernel(file, threads, defines), groups)
