"""Reads the code blocks of a Markdown page, and runs them as a reader would.

The `python` blocks of a page run in order, in one namespace. A top-level `print(...)  # text` must print that text. Of
an `sh` block, the lines that start with `sdgemm` run, with no shell. A line such as `<!-- needs: torch gpu -->` before
a block names the modules that it needs, or `gpu`, `opencl` or `model_hub`.
"""

import ast
import io
import re
import shlex
import subprocess
import sys
import textwrap
import tokenize
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

_BLOCK = re.compile(
    r"^(?: *<!-- needs: (?P<needs>[^>]*?) *-->\s*\n)? *```(?P<language>\w*)\n(?P<code>.*?)^ *```$", re.M | re.S
)


class Block(NamedTuple):
    language: str
    code: str
    needs: frozenset[str]
    first_line: int

    @property
    def commands(self) -> list[list[str]]:
        """The arguments of each `sdgemm` line of an sh block."""
        lines = self.code.replace("\\\n", " ").splitlines() if self.language == "sh" else []
        return [shlex.split(line, comments=True)[1:] for line in lines if line.split()[:1] == ["sdgemm"]]

    @property
    def measures(self) -> bool:
        """Whether it has a command that measures, and so takes long."""
        return any(words[:1] in (["bench"], ["tune"], ["accuracy"]) for words in self.commands)


def blocks_of(page: Path) -> list[Block]:
    """Return the blocks of a page that have something to run."""
    text = page.read_text(encoding="utf-8")
    blocks = (
        Block(
            found["language"],
            textwrap.dedent(found["code"]),
            frozenset((found["needs"] or "").split()),
            text.count("\n", 0, found.start("code")) + 1,
        )
        for found in _BLOCK.finditer(text)
    )
    return [block for block in blocks if block.language == "python" or block.commands]


def blocks_to_run(page: Path, needs: frozenset[str]) -> list[Block]:
    """Return the blocks that have exactly these needs, with the earlier blocks on which they may depend."""
    blocks = blocks_of(page)
    while blocks and blocks[-1].needs != needs:
        blocks.pop()
    return [block for block in blocks if block.needs == needs or (block.needs < needs and not block.measures)]


def run_page(page: Path, needs: frozenset[str]) -> None:
    """Run `blocks_to_run` in the current folder, and raise an error at the first that fails."""
    names = {"__name__": "__main__"}
    for block in blocks_to_run(page, needs):
        if block.language == "python":
            _run_python(block, page, names)
        for words in block.commands:
            subprocess.run([sys.executable, "-m", "sdgemm", *words], check=True)


def _run_python(block: Block, page: Path, names: dict[str, Any]) -> None:
    code = "\n" * (block.first_line - 1) + block.code  # A traceback then has the page's own line numbers.
    tokens = tokenize.generate_tokens(io.StringIO(code).readline)
    comments = {token.start[0]: token.string[1:].strip() for token in tokens if token.type == tokenize.COMMENT}
    for statement in ast.parse(code, page).body:
        compiled = compile(ast.Module([statement], []), page, "exec")
        said = comments.get(statement.end_lineno) if ast.unparse(statement).startswith("print(") else None
        if said is None:
            exec(compiled, names)
            continue
        with redirect_stdout(io.StringIO()) as output:
            exec(compiled, names)
        if (printed := output.getvalue().strip()) != said:
            raise AssertionError(f"{page}:{statement.end_lineno} prints {printed!r}, but its comment says {said!r}")


if __name__ == "__main__":
    run_page(Path(sys.argv[1]), frozenset(sys.argv[2:]))
