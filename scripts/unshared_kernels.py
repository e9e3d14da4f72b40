"""Prints the kernels that use no shared memory in any of the given PTX files. racecheck can find nothing in those."""

import re
import sys
from pathlib import Path

# A function that is only declared ends at a semicolon, and one that is defined at a brace.
HEAD = re.compile(r"^(?:\.\w+ )*\.(entry|func) +(?:\([^)]*\) *)?([\w$]+)[^{;]*([{;])", re.MULTILINE)
# It gives no name for a call that it cannot read.
CALL = re.compile(r"\bcall\b\S*\s*(?:\([^)]*\)\s*,\s*)?([%\w$]*)")
VARIABLE = re.compile(r"^(?:\.\w+ )*\.shared\b[^;\[]*?([\w$]+)[\[;]", re.MULTILINE)


def uses_of_shared_memory(ptx: str) -> dict[str, bool]:
    """By kernel, whether it may use some, itself or in what it calls."""
    heads = list(HEAD.finditer(ptx))
    ends = [*(head.start() for head in heads), len(ptx)][1:]
    bodies = {head[2]: ptx[head.end() : end] for head, end in zip(heads, ends, strict=True) if head[3] == "{"}
    signs = ["shared", *VARIABLE.findall(ptx)]

    def may_use(name: str, seen: set[str]) -> bool:
        if name in seen:
            return False
        seen.add(name)
        # What is called through a pointer, or defined elsewhere, may do anything.
        if name not in bodies or any(sign in bodies[name] for sign in signs):
            return True
        return any(may_use(callee, seen) for callee in CALL.findall(bodies[name]))

    return {head[2]: may_use(head[2], set()) for head in heads if head[1] == "entry"}


def main() -> None:
    uses = [use for path in sys.argv[1:] for use in uses_of_shared_memory(Path(path).read_text()).items()]
    # The sanitizer knows a kernel by its name alone, which several modules may have.
    for name in sorted({name for name, _ in uses} - {name for name, used in uses if used}):
        print(name)


if __name__ == "__main__":
    main()
