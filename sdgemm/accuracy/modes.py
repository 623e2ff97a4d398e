"""The facts about each mode that the error bounds and the accuracy reports need."""

from typing import NamedTuple

from ..core.arithmetic import BLOCK, CORRECTLY_ROUNDED, DOUBLE_PRODUCT, FLOAT_BLOCK, FLOAT_PRODUCT


class ModeFacts(NamedTuple):
    float_run: int  # how many products are rounded and summed in float to make one term; 0 if products are exact
    summary: str  # a description for reports, which follows the mode's name


MODE_FACTS: dict[str, ModeFacts] = {
    FLOAT_PRODUCT: ModeFacts(1, "rounds each product to float, and sums in float64"),
    DOUBLE_PRODUCT: ModeFacts(0, "takes each product exactly, and sums in float64"),
    FLOAT_BLOCK: ModeFacts(BLOCK, f"sums {BLOCK} float products at a time in float, and those sums in float64"),
    CORRECTLY_ROUNDED: ModeFacts(0, "takes the exact sum, and rounds it once"),
}
