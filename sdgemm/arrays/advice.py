"""Words the errors for arguments that cannot be read as dense arrays, each with advice on what to pass instead."""

from collections.abc import Collection
from typing import Any

from .base import OUTPUT_NAMES

# What to pass instead of a container of arrays, keyed by its package and class. "{}" stands for the argument's name.
_CURES = {
    ("polars", "LazyFrame"): "{}.collect()",
    ("xarray", "Dataset"): "one of its variables",
    ("h5py", "File"): "one of its datasets",
    ("h5py", "Group"): "one of its datasets",
    ("zarr", "Group"): "one of its arrays",
}


def mask_cure(name: str, names: Collection[str], filled: str, whole_rows: str) -> str:
    """Return the advice for a masked argument: to pass the expression `filled`, or else `whole_rows`.

    `names` are the call's arrays. Filling with zeros suits a product, since a zero drops out of its sums. A zero would
    move a mean or a distance, so those routines must be given only the rows that have no masked value.
    """
    if name in OUTPUT_NAMES:
        return "Pass an array with no mask."
    if "a" in names or name == "weights":  # Every product has an operand `a`.
        return f"To leave masked values out of the sums, pass {filled}."
    others = ", and leave the same rows out of weights" * ("weights" in names)
    return f"To leave out the rows that have masked values, pass {whole_rows}{others}."


def numpy_mask_cure(name: str, names: Collection[str]) -> str:
    """Return the advice for a numpy masked array, or for a list that holds some."""
    masked = f"numpy.ma.array({name})"  # This also accepts a list of masked rows.
    return mask_cure(name, names, f"{masked}.filled(0)", f"numpy.ma.compress_rows({masked})")


def dask_mask_cure(name: str, names: Collection[str], path: str = "") -> str:
    """Return the advice for a Dask array's masked blocks. `path`, such as ".data", leads from the argument to it."""
    array = name + path
    rows = f"dask.array.ma.getdata({array})[~dask.array.ma.getmaskarray({array}).any(1).compute()]"
    return mask_cure(name, names, f"dask.array.ma.filled({array}, 0)", rows)


def masked_refusal(name: str, array: Any, names: Collection[str]) -> TypeError:
    """Return the error for a masked array of any library."""
    cure = numpy_mask_cure(name, names)
    if hasattr(array, "get_mask"):  # It is a torch MaskedTensor, whose mask is true where a value is present.
        cure = mask_cure(name, names, f"{name}.to_tensor(0)", f"{name}.get_data()[{name}.get_mask().all(1)]")
    return TypeError(f"{name} is a masked array ({full_name(array)}), whose mask would be ignored. {cure}")


def sparse_refusal(name: str, array: Any) -> TypeError:
    """Return the error for a sparse array."""
    method = "toarray" if hasattr(array, "toarray") else "todense"
    return TypeError(f"{name} is sparse ({full_name(array)}), and sdgemm takes dense arrays. Pass {name}.{method}().")


def not_an_array(name: str, value: Any) -> TypeError:
    """Return the error for a value that is not an array of any known kind."""
    # Converting an output would not help, because the result would be written into the copy.
    converts = hasattr(value, "__array__") and name not in OUTPUT_NAMES
    cure = f"numpy.asarray({name})" if converts else "a numpy array"
    if name not in OUTPUT_NAMES:
        cure = _CURES.get((type(value).__module__.partition(".")[0], type(value).__name__), cure).format(name)
    return TypeError(f"{name} is a {full_name(value)}, not an array. Pass {cure}.")


def full_name(value: Any) -> str:
    """Return the name of a value's class, with its module."""
    return f"{type(value).__module__}.{type(value).__qualname__}".removeprefix("builtins.")
