"""Each integer unit that this processor has, and the portable emulation of every one, gives exact products."""

import pytest

from sdgemm.core.int8_units import AMX, UNITS
from sdgemm.runtime.native.devices import instruction_sets
from sdgemm.runtime.native.library import library
from sdgemm.runtime.native_build import describe
from tests.support.tour import check_int8_unit

DEVICES = [describe(x, threads=3, units=library.sdgemm_integer_units()) for x in instruction_sets()]


@pytest.mark.parametrize(("forced", "unit"), [(x, unit) for x in DEVICES for unit in x.int8_units])
def test_the_instruction(forced, unit):
    check_int8_unit(forced, unit)


@pytest.mark.slow
@pytest.mark.parametrize("unit", range(1, len(UNITS) + 1))
def test_the_emulation(rebuilt, monkeypatch, unit):
    if unit == AMX:
        monkeypatch.setattr(library, "sdgemm_allow_amx", lambda: True)
    check_int8_unit(rebuilt(defines={"EMULATED": True}, int8_units=(unit,)), unit)
