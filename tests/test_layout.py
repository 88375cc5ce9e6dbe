"""A folder uses only those above it, and only cugna/ knows of CUDA."""

import ast
import re
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LAYERS = [
    "cugna",
    "core/graph",
    "core/shapes",
    "core/compiler",
    "core/drivers",
    "transformations",
    "python",
    "models",
]
CUDA_HEADER = re.compile(
    r"(cuda|cublas|cusolver|cusparse|cufft|curand|nvrtc|thrust/|cub/|cugna/cuda/)"
)
CUDA_CONDITIONAL = re.compile(r"^\s*#\s*(?:if|elif).*(?:CUDA|NVCC).*", re.MULTILINE)


def cpp_files(*folders: str) -> list[Path]:
    files = [
        path.relative_to(ROOT)
        for folder in folders
        for path in sorted((ROOT / folder).rglob("*"))
        if path.suffix in {".cpp", ".hpp", ".cu", ".cuh"}
    ]
    assert files
    return files


def includes(path: Path, opening: str = '"<') -> list[str]:
    pattern = rf'^\s*#\s*include\s*[{opening}]([^">]+)'
    return re.findall(pattern, (ROOT / path).read_text("utf-8"), re.MULTILINE)


def layer(path: Path) -> int | None:
    return next((i for i, folder in enumerate(LAYERS) if path.is_relative_to(folder)), None)


def imports(folder: str, package: str) -> Iterator[tuple[str, str]]:
    """Each file of a package, with the absolute name of each thing that it imports."""
    for path in sorted((ROOT / folder).rglob("*.py")):
        file = path.relative_to(ROOT / folder)
        parent = ".".join([package, *file.parent.parts])
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((file.as_posix(), alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), parent)
                yield from ((file.as_posix(), f"{module}.{alias.name}") for alias in node.names)


def test_includes_point_only_upwards() -> None:
    wrong = []
    for path in cpp_files("cugna", "core", "transformations", "python"):
        own = layer(path)
        assert own is not None, f"{path} is in none of {LAYERS}"
        for header in includes(path, '"'):
            used = layer(Path(header))
            if used is None or used > own or ".." in header:
                wrong.append(f"{path} includes {header}")
    assert not wrong


def test_the_cpp_library_knows_nothing_of_python() -> None:
    assert not [
        f"{path} includes {header}"
        for path in cpp_files("cugna", "core", "transformations")
        for header in includes(path)
        if header.startswith(("pybind11/", "Python.h"))
    ]


def test_cuda_headers_stay_in_its_backend() -> None:
    assert not [
        f"{path} includes {header}"
        for path in cpp_files("cugna", "core", "transformations", "python", "tests")
        for header in includes(path)
        if CUDA_HEADER.match(header) and not path.is_relative_to("cugna/cuda")
    ]


def test_no_conditional_outside_cugna_asks_for_cuda() -> None:
    assert not [
        f"{path}: {line}"
        for path in cpp_files("core", "transformations", "python", "tests")
        for line in CUDA_CONDITIONAL.findall((ROOT / path).read_text("utf-8"))
    ]


def test_the_package_imports_no_experiment() -> None:
    assert not [
        f"{file} imports {name}"
        for file, name in imports("python/gna", "gna")
        if name.startswith(("gna.models.", "models", "tests", "benchmarks"))
    ]


def test_no_model_imports_another() -> None:
    assert not [
        f"{file} imports {name}"
        for file, name in imports("models", "gna.models")
        if name.startswith("gna.models.") and name.split(".")[2] != file.split("/")[0]
    ]


def test_models_import_neither_the_bindings_nor_the_tests() -> None:
    assert not [
        f"{file} imports {name}"
        for file, name in imports("models", "gna.models")
        if name.startswith(("gna._core", "tests", "benchmarks"))
    ]
