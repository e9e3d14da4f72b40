"""Adds what is new in the header and the Python package to tests/frozen/baseline.txt, and refuses to take anything out.

A line of the baseline is a name and the facts about it that a program may rely on.
"""

import ast
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from build_bindings import HEADER, ROOT, split

BASELINE = ROOT / "tests" / "frozen" / "baseline.txt"
PACKAGE = ROOT / "python" / "simsheaf"

MADE_BY_THE_LIBRARY = {"Buffer", "LiveGraph", "LiveIndex", "Maps", "Resident", "Stream"}
RISING = "at least "

Facts = dict[str, list[str]]


def offsets(header: str, fields: list[tuple[str, str]]) -> list[str]:
    """As the C compiler lays them out."""
    lines = "".join(f'printf("%zu ", offsetof({struct}, {field}));\n' for struct, field in fields)
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "offsets")
        source = f"{header}\n#include <stdio.h>\nint main(void) {{\n{lines}}}\n"
        command = ["cc", "-x", "c", "-", "-o", str(program)]
        subprocess.run(command, input=source, text=True, check=True)
        return subprocess.check_output(program, text=True).split()


def of_header(header: str) -> Facts:
    text, facts = re.sub(r"/\*.*?\*/|\\\n|\bstruct (?=\w+ \*)", "", header, flags=re.S), Facts()
    for name, parameters, value in re.findall(r"(?m)^#define (SIMSHEAF_\w+)(\(.*?\))? +(.+)", text):
        if parameters:
            facts[f"macro {name}"] = [parameters, *re.findall(r"SIMSHEAF_(?:DTYPE|LOCATION)_\w+", value)]
        else:
            fact = f"{RISING}{value}" if name.startswith("SIMSHEAF_MAX_") else value
            facts[f"constant {name}"] = ["defined" if name.startswith("SIMSHEAF_VERSION_") else fact]
    code = " ".join(re.sub(r"(?m)^#.*|//.*", "", text.partition("#ifndef SIMSHEAF_CONVENIENCES")[0]).split())
    for meaning, name in re.findall(r"typedef (struct|\w+_t) (?:\w+ )?(simsheaf_\w+);", code):
        facts[f"type {name}"] = [meaning]
    structs = re.findall(r"typedef struct (\w+) \{(.*?)\}", code)
    fields = [(name, *split(field)) for name, body in structs for field in body.split(";")[:-1]]
    for (name, kind, field), offset in zip(fields, offsets(header, [(f[0], f[2]) for f in fields]), strict=True):
        facts.setdefault(f"struct {name}", []).append(f"{kind} {field} at {offset}")
    # Parameters keep their names, which is all that tells two of one type apart.
    for result, name, parameters in re.findall(r"typedef (\w+) \(\*(\w+)\)\((.*?)\);", code):
        facts[f"callback {name}"] = [f"{result} ({parameters})"]
    for result, name, parameters in re.findall(r"((?:const )?\w+ \*?)(simsheaf_\w+)\((.*?)\);", code):
        facts[f"function {name}"] = [f"{result}({parameters})"]
    return facts


def of_function(function: ast.FunctionDef) -> list[str]:
    if any(ast.unparse(decorator).endswith("property") for decorator in function.decorator_list):
        return ["attribute"]
    given = function.args
    positional = [argument.arg for argument in given.posonlyargs + given.args if argument.arg not in ("self", "cls")]
    required = positional[: len(positional) - len(given.defaults)]
    required += [key.arg for key, default in zip(given.kwonlyargs, given.kw_defaults, strict=True) if not default]
    facts = [f"requires ({', '.join(required)})", *(f"{name} at {place}" for place, name in enumerate(positional))]
    defaults = [*zip(positional[::-1], given.defaults[::-1], strict=False)][::-1]
    defaults += [(key.arg, value) for key, value in zip(given.kwonlyargs, given.kw_defaults, strict=True) if value]
    return facts + [f"{name}={ast.unparse(value)}" for name, value in defaults]


def members(name: str, definitions: dict[str, ast.stmt]) -> Iterator[tuple[str, list[str]]]:
    """Those of a class's bases come first."""
    found = definitions.get(name)
    if not isinstance(found, ast.ClassDef):
        return
    bases = [ast.unparse(base) for base in found.bases]
    for base in bases:
        yield from members(base, definitions)
    fields = [ast.unparse(item.target) for item in found.body if isinstance(item, ast.AnnAssign)]
    if "NamedTuple" in bases:
        yield "__iter__", [f"gives ({', '.join(fields)})"]
    stored = (node for node in ast.walk(found) if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store))
    fields += [node.attr for node in stored if ast.unparse(node.value) == "self"]
    yield from ((field, ["attribute"]) for field in fields)
    for item in found.body:
        if isinstance(item, ast.FunctionDef) and (item.name != "__init__" or name not in MADE_BY_THE_LIBRARY):
            yield item.name, of_function(item)


def of_package(sources: dict[str, str]) -> Facts:
    statements = [statement for source in sources.values() for statement in ast.parse(source).body]
    definitions: dict[str, ast.stmt] = {
        item.name: item for item in statements if isinstance(item, ast.ClassDef | ast.FunctionDef)
    }
    facts = Facts()
    for name in ast.literal_eval(re.findall(r"(?s)__all__ = (\[.*?\])", sources["__init__.py"])[0]):
        found = definitions.get(name)
        facts[f"python {name}"] = of_function(found) if isinstance(found, ast.FunctionDef) else ["defined"]
        for member, about in members(name, definitions):
            if not member.startswith("_") or member.endswith("__"):
                facts[f"python {name}.{member}"] = about
    return facts


def package_sources() -> dict[str, str]:
    """Not the bindings, which follow from the header, as the members of `Status` do."""
    return {path.name: path.read_text() for path in sorted(PACKAGE.glob("*.py")) if path.name != "_abi.py"}


def current() -> Facts:
    return of_header(HEADER.read_text()) | of_package(package_sources())


def recorded() -> Facts:
    lines = (line.split(": ", 1) for line in BASELINE.read_text().splitlines())
    return {name: facts.split("; ") for name, facts in lines}


def holds(fact: str, facts: list[str]) -> bool:
    if fact.startswith(RISING):
        return any(int(other.removeprefix(RISING)) >= int(fact.removeprefix(RISING)) for other in facts)
    return fact in facts


def lost(old: Facts, new: Facts) -> list[str]:
    return [f"{name}: {fact}" for name, facts in old.items() for fact in facts if not holds(fact, new.get(name, []))]


def main() -> None:
    facts = current()
    if broken := lost(recorded(), facts):
        sys.exit("\n  ".join(["Programs rely on these, which no longer hold:", *broken]))
    BASELINE.write_text("".join(f"{name}: {'; '.join(facts[name])}\n" for name in sorted(facts)))


if __name__ == "__main__":
    main()
