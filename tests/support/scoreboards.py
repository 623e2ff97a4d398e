"""Finds float64 matrix instructions (DMMA) in a cubin whose result is used with no wait before it.

An instruction of variable latency raises one of six scoreboards until its result is written, and whatever uses the
result must first wait for that scoreboard. DMMAs finish in order, so a wait for a later one serves too. The assembler
covers a DMMA that raises no scoreboard with fixed stalls instead.
"""

import re
import subprocess
from dataclasses import dataclass

from cuda.pathfinder import find_nvidia_binary_utility

NVDISASM = find_nvidia_binary_utility("nvdisasm")

# A line of `nvdisasm -hex`, with any labels before it. The control bits are in the encoding's second word.
_LISTING = re.compile(
    r"(?P<labels>(?:^\.L_\w+:\n)*)\s*/\*(?P<address>[0-9a-f]+)\*/\s+(?P<guard>@\S+\s+)?(?P<opcode>[^\s;]+)"
    r"(?P<operands>[^;]*);.*\n\s*/\* 0x(?P<second_word>[0-9a-f]{16})",
    re.MULTILINE,
)
_RAISED_BIT, _AWAITED_BIT, _NONE = 46, 52, 7


@dataclass
class Instruction:
    text: str
    registers: set[int]
    result: set[int]  # the registers that it writes, if it is a DMMA that raises a scoreboard
    raises: int
    awaits: dict[int, int]  # for each scoreboard that it waits for, how many instructions it lets stay in flight
    successors: list[int]


def disassemble(cubin_path):
    command = NVDISASM, "-c", "-hex", cubin_path
    lines = list(_LISTING.finditer(subprocess.run(command, capture_output=True, text=True, check=True).stdout))
    places = {label: place for place, line in enumerate(lines) for label in re.findall(r"\.L_\w+", line["labels"])}
    code = []
    for place, line in enumerate(lines):
        opcode, operands, control = line["opcode"], line["operands"], int(line["second_word"], 16)
        name, registers = opcode.partition(".")[0], [int(x) for x in re.findall(r"\bR(\d+)", operands)]
        raises = control >> _RAISED_BIT & 7
        awaits = {int(board): int(left, 16) for board, left in re.findall(r"\bSB(\d), (0x\w+)", operands)}
        awaits |= {board: 0 for board in range(6) if control >> _AWAITED_BIT + board & 1}
        result = set()
        if name == "DMMA" and raises != _NONE:
            result = set(range(registers[0], registers[0] + (8 if ".16" in opcode else 4)))
        successors = [places[label] for label in re.findall(r"\.L_\w+", operands) if name in ("BRA", "BRX")]
        always_leaves = name in ("BRA", "BRX", "EXIT", "RET") and not line["guard"] and "," not in operands
        successors += [place + 1] if not always_leaves and place + 1 < len(lines) else []
        text = f"{line['address']}: {opcode}{operands.rstrip()}"
        code.append(Instruction(text, set(registers), result, raises, awaits, successors))
    return code


def uses_without_a_wait(code):
    """Return each pair of a DMMA and a use of its result that some path reaches with no wait."""
    # A state is a place in the code, a DMMA that may be unfinished there, and the scoreboards raised by it and since.
    states = [(after, place, (x.raises,)) for place, x in enumerate(code) if x.result for after in x.successors]
    seen, found = set(states), set()
    while states:
        place, source, raised = states.pop()
        x = code[place]
        if any(raised.count(board) > left for board, left in x.awaits.items()):
            continue
        if x.registers & code[source].result:
            found.add((code[source].text, x.text))
            continue
        raised += (x.raises,) if x.result and raised.count(x.raises) < 64 else ()  # A scoreboard counts to 63.
        fresh = {(after, source, tuple(sorted(raised))) for after in x.successors} - seen
        seen |= fresh
        states += fresh
    return sorted(found)
