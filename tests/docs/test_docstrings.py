"""Every public docstring describes each parameter and the result, and has an example that prints what it shows."""

import ast
import doctest
import inspect
import pydoc
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import get_args, is_typeddict

import pytest

import sdgemm

# The submodules that import an optional package, and that package.
OPTIONAL = {"buffers": "pyopencl", "jax": "jax", "torch": "torch"}


def listed_in_source(submodule):
    """Return a submodule's `__all__` without importing it."""
    source = Path(find_spec(f"sdgemm.{submodule}").origin).read_text(encoding="utf-8")
    return ast.literal_eval(re.search(r"^__all__ = (\[.*?\])", source, re.M | re.S)[1])


def members_of(cls):
    """Return the names of the public methods and properties that a class defines, or inherits from one of ours."""
    ours = [base for base in cls.__mro__ if base.__module__.partition(".")[0] == "sdgemm"]
    found = {name: inspect.getattr_static(cls, name) for base in ours for name in vars(base) if name[0] != "_"}
    return [name for name, x in found.items() if inspect.isroutine(x) or isinstance(x, property)]


def public_names():
    names = [*sdgemm.__all__, "sum"]
    for submodule in sdgemm._SUBMODULES:
        listed = listed_in_source(submodule) if submodule in OPTIONAL else import_module(f"sdgemm.{submodule}").__all__
        names += [f"{submodule}.{name}" for name in listed]
    names += ["reference.sum"]  # Like sdgemm.sum, it stays out of __all__, so that `import *` leaves the builtin alone.
    classes = [name for name in names if name.partition(".")[0] not in OPTIONAL and inspect.isclass(located(name))]
    return [*names, *(f"{name}.{member}" for name in classes for member in members_of(located(name)))]


def located(name):
    return pydoc.locate(f"sdgemm.{name}")


def cases(names):
    needs = {submodule: pytest.mark.needs(package) for submodule, package in OPTIONAL.items()}
    return [pytest.param(name, marks=needs.get(name.partition(".")[0], ())) for name in names]


PUBLIC = public_names()
ON_OPENCL = [name for name in PUBLIC if name.startswith("buffers.")]


def docstring_of(name):
    """Return the object's own docstring, and never one that it inherits."""
    return inspect.cleandoc(located(name).__doc__ or "")


def sections_of(name):
    """Return the text of each numpydoc section, by its heading."""
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring_of(name), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def described_in(section):
    """Return the names whose entries have both a type and a description. One entry may serve several, as in `a, b`."""
    entries = re.findall(r"^(\S[^:\n]*) : \S.*\n +\S", section, re.M)
    return {name.strip().lstrip("*") for entry in entries for name in entry.split(",")}


def parameters_of(public):
    """Return the names that a caller can pass. For `**keywords: Unpack[...]`, those are the TypedDict's keys."""
    if isinstance(public, property) or (inspect.isclass(public) and issubclass(public, Exception)):
        return set()
    names = set()
    for name, parameter in inspect.signature(public, eval_str=True).parameters.items():
        unpacked = [x for x in get_args(parameter.annotation) if is_typeddict(x)]
        names |= set(unpacked[0].__annotations__) if parameter.kind == parameter.VAR_KEYWORD and unpacked else {name}
    return names - {"self"}


def run_examples(name):
    report = []
    examples = doctest.DocTestParser().get_doctest(docstring_of(name), {}, f"sdgemm.{name}", None, 0)
    failed, _ = doctest.DocTestRunner(verbose=False).run(examples, out=report.append)
    assert any(example.want for example in examples.examples), "there is no example that shows a result"
    assert not failed, "".join(report)


@pytest.mark.parametrize("name", cases(name for name in PUBLIC if name not in ON_OPENCL))
def test_an_example_prints_what_it_shows(name, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    run_examples(name)


@pytest.mark.parametrize("name", cases(ON_OPENCL))
def test_an_example_on_opencl_prints_what_it_shows(name, opencl_cpu, monkeypatch):
    import pyopencl as cl

    from sdgemm.runtime.opencl.devices import handle_of

    # The examples call create_some_context, which this variable points at a driver that is known to work.
    handle = handle_of(opencl_cpu)
    choice = cl.get_platforms().index(handle.platform), handle.platform.get_devices().index(handle)
    monkeypatch.setenv("PYOPENCL_CTX", ":".join(map(str, choice)))
    run_examples(name)


@pytest.mark.parametrize("name", cases(PUBLIC))
def test_a_docstring_describes_each_parameter_and_the_result(name):
    public, sections = located(name), sections_of(name)
    headings = ["Attributes"] if hasattr(public, "_fields") else ["Parameters", "Other Parameters"]
    assert described_in("".join(sections.get(heading, "") for heading in headings)) == parameters_of(public)
    if inspect.isroutine(public) and inspect.signature(public, eval_str=True).return_annotation not in (None, "None"):
        assert "Returns" in sections


@pytest.mark.parametrize("name", cases(PUBLIC))
def test_a_set_of_choices_starts_with_the_default(name):
    """The site follows numpydoc's convention, and shows the first choice as the default, whatever the entry says."""
    entries = re.findall(r'^(\S[^:\n]*) : \{"([^"]*)"', sections_of(name).get("Parameters", ""), re.M)
    first_choices = {parameter: first for entry, first in entries for parameter in entry.split(", ")}
    assert first_choices == {x: inspect.signature(located(name)).parameters[x].default for x in first_choices}
