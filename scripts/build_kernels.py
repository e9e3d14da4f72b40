"""Compiles cuda/*.cu to the PTX in cuda/generated/ with NVRTC, which needs no GPU. Run it through `make kernels`."""

import ctypes
import importlib.metadata
import os
import re
import subprocess
import sys
import zlib
from pathlib import Path

CUDA = Path(__file__).resolve().parent.parent / "cuda"
# A driver refuses PTX that is newer than itself. The kernels use nothing past this version, CUDA 12.0's, and
# `assemble` proves it: the assembler rejects an instruction that the declared version lacks.
PTX_VERSION = "8.0"
# A module is built for the oldest architecture alone, unless it is named here.
ARCHITECTURES = {
    "edges_staged": ["75", "80"],
    "pairs_products": ["75", "80", "90a"],
    "scan": ["75", "80", "90a"],
    "screen": ["75", "80"],
    "screen_hopper": ["90a"],
}


def package_file(package: str, name: str) -> str:
    return str(next(file for file in importlib.metadata.files(package) or [] if file.name == name).locate())


def compile_to_ptx(nvrtc: ctypes.CDLL, source: Path, architecture: str) -> str:
    program = ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), source.name.encode(), 0, None, None)
    options = [f"-arch=compute_{architecture}".encode(), b"-std=c++17", b"-default-device", f"-I{CUDA}".encode()]
    failed = nvrtc.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options))

    def fetch(what: str) -> str:
        size = ctypes.c_size_t()
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        getattr(nvrtc, f"nvrtcGet{what}")(program, text)
        return text.value.decode()

    log = fetch("ProgramLog").strip()
    if failed or log:
        sys.exit(f"{source.name} for sm_{architecture}:\n{log}")
    return fetch("PTX")


def compact(ptx: str) -> str:
    lines = (re.sub(r"\s+", " ", line.split("//")[0]).strip() for line in ptx.splitlines())
    # The mask is only a hint, and is newer than the version declared.
    text = "\n".join(line for line in lines if line and "used_bytes_mask" not in line) + "\n"
    return re.sub(r"^\.version .*$", f".version {PTX_VERSION}", text, count=1, flags=re.MULTILINE)


def assemble(ptx: Path, architecture: str) -> None:
    """Checks that the PTX assembles, and prints each kernel's registers and spills."""
    ptxas = package_file("nvidia-cuda-nvcc-cu12", "ptxas")
    command = [ptxas, "-v", f"-arch=sm_{architecture}", "-o", os.devnull, str(ptx)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    # The assembler only remarks on it when it has to run asynchronous products one at a time.
    if done.returncode or "Performance Loss" in done.stderr:
        sys.exit(done.stderr)
    pattern = r"entry function '(\w+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers"
    for kernel, spilled, registers in re.findall(pattern, done.stderr, flags=re.DOTALL):
        print(f"{ptx.name:18} {kernel:32} {registers:>3} registers, {spilled} bytes spilled")


def sources_of(file: Path) -> set[Path]:
    included = re.findall(r'^#include "(.+)"', file.read_text(), flags=re.MULTILINE)
    return {file}.union(*(sources_of(CUDA / name) for name in included))


def main(only: list[str]) -> None:
    nvrtc = ctypes.CDLL(package_file("nvidia-cuda-nvrtc-cu12", "libnvrtc.so.12"))
    for source in sorted(CUDA.glob("*.cu")):
        if only and source.stem not in only:
            continue
        # build.rs compares these checksums with the sources, and refuses stale output.
        stamp = "".join(f"// {file.name} {zlib.crc32(file.read_bytes()):08x}\n" for file in sorted(sources_of(source)))
        for architecture in ARCHITECTURES.get(source.stem, ["75"]):
            output = CUDA / "generated" / f"{source.stem}.sm{architecture}.ptx"
            output.write_text(stamp + compact(compile_to_ptx(nvrtc, source, architecture)))
            assemble(output, architecture)


if __name__ == "__main__":
    main(sys.argv[1:])
