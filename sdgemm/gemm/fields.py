"""The structs and codes that Python shares with the product's kernels, which get them as "arguments.h"."""

from ctypes import c_double, c_int16, c_int32, c_int64, c_uint32, sizeof

from ..core import arithmetic
from ..core.launch import Signature
from ..core.structs import codes, define_struct, header_of

# A kernel's buffers, in the order of its parameters. The first eight have strides.
BUFFERS = ("a", "b", "a2", "b2", "carry", "cd_in", "cd", "c", "scratch", "table")
STRIDED, _WRITTEN = BUFFERS[:8], ("cd", "c", "scratch")

# A kernel knows each of these by its position.
MODES = (*arithmetic.MODES, arithmetic.INTEGER, arithmetic.FLOAT_SUM)
FORMS: tuple[str, ...] = ("plain", "symmetric", "triangular", "joined", "centred", "weighted", "ones", "shifted")
FORMS += ("present", "masked", "squared")

# An operand's type is one integer. These are its parts, each with its lowest bit and its mask. All but the first
# are 0 for a real array that is read as it stands, whose type is therefore just the code of its elements.
TYPE_PARTS = {"element_of": (0, 15), "second_of": (4, 15), "form_of": (8, 15)}
TYPE_PARTS |= {"is_b": (12, 1), "is_complex": (13, 1), "is_shaped": (14, 1)}

BEFORE, UNIT, CONJUGATE = 1, 2, 4  # the flags of a Form
FEW_OUTLIERS = 16  # Up to this many outliers of a line are added to each of its sums (kernels/gemm/exact/moduli.cl).
MOST_MODULI = 16
RESIDUE_TILE = 64  # the side of a tile of results that keep or give up their residues together
SLAB_DEPTH = 128  # indices of k in one slab of a GPU's int8 plane (kernels/gemm/int8/planes.cl)
PACK_EDGE = 32  # the side of the squares that kernels/gemm/gpu/pack_gpu.cl transposes

_Scalars = define_struct("Scalars", alpha=c_double, beta=c_double, alpha_imaginary=c_double, beta_imaginary=c_double)
_Offsets = define_struct("Offsets", **dict.fromkeys(BUFFERS, c_int64))  # in bytes, into each buffer
# Strides are in bytes. A result's `k` leads from the sums of one slice to those of the next.
_Strides = define_struct("Strides", **dict.fromkeys(("outer", "inner", "row", "column", "k"), c_int64))
# How an operand is read (kernels/gemm/forms.cl). All zeros mean plain float32.
Form = define_struct("Form", diagonal=c_int64, flags=c_int32, type=c_int32)

# How each family divides its scratch. Offsets and sizes are in bytes, and each kernel file draws its layout.
CacheBlocks = define_struct(  # kernels/gemm/cpu/packed_cpu.cl
    "CacheBlocks",
    **dict.fromkeys(("a_panels", "sums", "worker_bytes"), c_int64),
    **dict.fromkeys(("rows", "columns", "depth", "strip_rows"), c_int32),
    **dict.fromkeys(("a_pitch", "b_pitch"), c_int32),  # from one panel to the next, in factors
)
GpuPanels = define_struct("GpuPanels", b=c_int64, member_bytes=c_int64, depth=c_int32)  # kernels/gemm/gpu/pack_gpu.cl
Planes = define_struct(  # kernels/gemm/int8/planes.cl
    "Planes",
    **dict.fromkeys(("counts", "marks", "start", "end", "slab_bytes", "plane_bytes", "task_bytes"), c_int64),
    **dict.fromkeys(("rows", "columns", "slabs"), c_int32),
)
ExactAreas = define_struct(  # kernels/gemm/exact/lines.cl
    "ExactAreas",
    **dict.fromkeys(("lines", "task_bytes", "pairs", "marks"), c_int64),
    list_length=c_int32,  # the outliers that one line can list
    rounds_early=c_int32,  # whether the kernel that finds a compensated sum also rounds it, if it can
)

JobFields = define_struct(
    "Job",
    scalars=_Scalars,  # These two come first, since only they change from one call to the next.
    offset=_Offsets,
    **dict.fromkeys(STRIDED, _Strides),
    a_form=Form,
    b_form=Form,
    blocks=CacheBlocks,
    panels=GpuPanels,
    planes=Planes,
    exact=ExactAreas,
    triangle_least=c_int64,  # Result (i, j) is wanted if triangle_sign * (j - i) >= triangle_least.
    triangle_sign=c_int32,
    **dict.fromkeys(("m", "n", "k", "inner", "slices", "slice_length", "depth", "tasks", "parts"), c_int32),
    **dict.fromkeys(("a_along_k", "b_along_k"), c_int32),  # whether neighbours in memory are neighbours along k
    final=c_int32,  # whether the results are the product's own, and not partial sums
    no_terms=c_int32,  # whether the whole product has k = 0
    listed_operands=c_int32,  # whether the table's offsets apply to A and B
    listed_results=c_int32,  # whether its scalars and offsets apply to the results
    transposed=c_int32,  # whether the kernel's A is the table's B
)

# A batch whose members are not evenly spaced has a table, with one Entry for each member. Offsets are in bytes.
Entry = define_struct("Entry", alpha=c_double, beta=c_double, operand=c_int64 * 2, cd=c_int64, c=c_int64)

# What the survey of a correctly-rounded product finds out about one line of an operand.
Line = define_struct(
    "Line",
    16,
    norm=c_double,  # a power of two, at least 1.5 times the Euclidean norm
    grid=c_int16,  # the exponent of the largest power of two that divides every element; 128 if all are 0
    coarse_grid=c_int16,  # the same, leaving out the three elements that need the finest
    outliers=c_uint32,  # how many elements have bits that their residues do not hold (kernels/gemm/exact/moduli.cl)
)
# How many moduli are in use, how many bits the integers of each operand may have, and whether B is A's transpose.
_Scheme = define_struct("Scheme", moduli=c_int32, bits=c_int32 * 2, mirrored=c_int32)


def operand_type(**parts: int) -> int:
    """Return the integer that has these TYPE_PARTS."""
    return sum(value << TYPE_PARTS[name][0] for name, value in parts.items())


def type_part(type: int, name: str) -> int:
    bit, mask = TYPE_PARTS[name]
    return type >> bit & mask


def form_of(type: int) -> str:
    return FORMS[type_part(type, "form_of")]


_MACROS: dict[str, int | str] = {**codes(MODES), **codes(FORMS), "BLOCK": arithmetic.BLOCK}
_MACROS |= {"BEFORE": BEFORE, "UNIT": UNIT, "CONJUGATE": CONJUGATE, "FEW_OUTLIERS": FEW_OUTLIERS}
_MACROS |= {"MOST_MODULI": MOST_MODULI, "RESIDUE_TILE": RESIDUE_TILE, "SLAB_DEPTH": SLAB_DEPTH, "PACK_EDGE": PACK_EDGE}
_MACROS |= {f"{name.upper()}(type)": f"((type) >> {bit} & {mask})" for name, (bit, mask) in TYPE_PARTS.items()}
_STRUCTS = _Scalars, _Offsets, _Strides, Form, CacheBlocks, GpuPanels, Planes, ExactAreas, JobFields

SIGNATURE = Signature(
    struct_name="Job",
    size=sizeof(JobFields),
    scalars=len(_Scalars._fields_),
    buffers=tuple(f"GLOBAL {'char' if name in _WRITTEN else 'const char'}* {name}" for name in BUFFERS),
    declarations=header_of(_MACROS, (*_STRUCTS, Entry, Line, _Scheme)),
)
