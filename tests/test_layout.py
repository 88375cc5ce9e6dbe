"""Each folder has one job and uses only those before it, and models use public names alone."""

import ast
import importlib
import re
from collections.abc import Iterable, Iterator
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def within(stem, names):
    return [stem, *(f"{stem}/{name}" for name in names.split())]


LAYERS = [
    "cugna",
    "core/graph",
    *within("core/shapes", "formula matrices cpu gpu columns arrays lines"),
    *within("core/compiler", "derivatives recurrences passes rerolling schedule"),
    *within("core/drivers", "plans streams objective search fit"),
    *within("transformations", "algebra special calculus statistics neutrino detector signals"),
    *(f"transformations/{name}" for name in ("radar", "tables", "tracking", "digitization")),
    *within("transformations/tracking/straws", "simulation seeding fitting following"),
    "transformations/tracking/tpc",
    "python/bindings",
]
PACKAGES = [
    *("base", "graph", "ops", "io", "workers", "tables", "inspection", "fitting", "runs"),
    *("inference.profiles", "inference.toy_studies", "inference.limits", "inference"),
    *("sampling", "histfactory", "globes", "pickles", "application", "cli", "__main__"),
]
SOURCE = ["cugna", "core", "transformations", "python", "models"]
MOST_MODULES = 25
APPLICATIONS = re.compile(
    r"radar|\bsar\b|\becho(?!n?\")|straw|\bstt\b|\btpc\b|daya ?bay|juno", re.IGNORECASE
)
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


def layer(path: Path) -> int:
    folder = "cugna" if path.is_relative_to("cugna") else path.parent.as_posix()
    assert folder in LAYERS, f"{path} is in none of the layers"
    return LAYERS.index(folder)


def module_name(path: Path) -> str:
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(("gna", *parts[2 * (parts[0] == "python") :])).removesuffix(".__init__")


MODULES = {
    module_name(path): path for x in ("python", "models") for path in (ROOT / x).rglob("*.py")
}
MODELS = [name for name in MODULES if name.startswith("gna.models.")]


@cache
def syntax(module: str) -> list[ast.AST]:
    return list(ast.walk(ast.parse(MODULES[module].read_bytes())))


def imported_names(module: str) -> Iterator[str]:
    """Wherever the import stands, also in a function or for annotations alone."""
    for node in syntax(module):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def imported_modules(module: str) -> set[str]:
    names = set(imported_names(module)) - {"gna._core"}
    return {name if name in MODULES else name.rpartition(".")[0] for name in names} & set(MODULES)


def source_folders() -> list[Path]:
    folders = [x for top in SOURCE for x in (ROOT / top, *(ROOT / top).rglob("*")) if x.is_dir()]
    return [folder for folder in folders if modules_in(folder)]


def modules_in(folder: Path) -> set[str]:
    """A header and its source count as one."""
    files = (x for x in folder.iterdir() if x.suffix in {".py", ".cpp", ".hpp", ".cu", ".cuh"})
    return {path.name.partition(".")[0] for path in files} - {"__init__"}


def test_no_folder_is_crowded() -> None:
    assert not [folder for folder in source_folders() if len(modules_in(folder)) > MOST_MODULES]


def test_each_folder_states_its_job_in_its_first_line() -> None:
    for folder in source_folders():
        (front,) = (x for name in ("README.md", "__init__.py") if (x := folder / name).exists())
        assert re.match(r'(""")?[A-Z].{15,}\.', front.read_text("utf-8")), front


def test_each_folder_of_tests_mirrors_one_of_source() -> None:
    tested = {x.parent.relative_to(ROOT / "tests") for x in ROOT.glob("tests/**/*test*.[cp]*")}
    mirrored = (re.sub("^python", "python/gna", x.as_posix()) for x in tested)
    assert not [x for x in mirrored if not (ROOT / x).is_dir() and not re.match("stored|.*__$", x)]


def test_includes_point_only_to_earlier_folders() -> None:
    assert not [
        f"{path} includes {header}"
        for path in cpp_files("cugna", "core", "transformations", "python")
        for header in includes(path, '"')
        if layer(Path(header)) > layer(path)
    ]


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


def test_imports_point_only_to_earlier_folders() -> None:
    def place(module: str) -> int:
        if module == "gna":  # It gathers the public names, which only the commands use.
            return PACKAGES.index("application")
        return next(k for k, x in enumerate(PACKAGES) if f"{module}.".startswith(f"gna.{x}."))

    assert not [
        f"{module} imports {other}"
        for module in MODULES.keys() - {"gna.models", *MODELS}
        for other in imported_modules(module)
        if other.startswith("gna.models") or place(other) > place(module)
    ]


def test_imports_form_no_cycle() -> None:
    order = TopologicalSorter({module: imported_modules(module) for module in MODULES})
    assert len(list(order.static_order())) == len(MODULES)


def test_a_model_imports_only_what_models_share_and_the_global_fit_only_public_names() -> None:
    def is_allowed(module: str, other: str) -> bool:
        own, package = module.split(".")[2], other.split(".")[2]
        is_joined = own == "global_fit" and other == f"gna.models.{package}"
        return package in (own, "tracking", "neutrinos") or is_joined

    assert not [
        f"{module} imports {other}"
        for module in MODELS
        for other in imported_modules(module) & set(MODELS)
        if not is_allowed(module, other)
    ]


def test_models_use_only_public_names() -> None:
    modules = ("gna", "gna.application", "gna.cli")
    public = {f"{x}.{name}" for x in modules for name in importlib.import_module(x).__all__}
    used = {(module, name) for module in MODELS for name in imported_names(module)}
    for module in MODELS:
        for node in syntax(module):
            match node:
                case ast.Attribute(ast.Name("gna"), name):
                    used.add((module, f"gna.{name}"))
                case ast.Attribute(ast.Name("cli"), name):
                    used.add((module, f"gna.cli.{name}"))
    ours = re.compile(r"(gna(?!\.models)|tests|benchmarks)\b")
    assert not [x for x in used if ours.match(x[1]) and x[1] not in {*public, *modules}]


def test_models_touch_no_private_attribute_of_the_framework() -> None:
    def private(modules: Iterable[str], stored: bool) -> set[str]:
        nodes = [node for module in modules for node in syntax(module)]
        names = {x.name for x in nodes if isinstance(x, ast.FunctionDef) and stored}
        for node in nodes:
            if isinstance(node, ast.Attribute) and (not stored or isinstance(node.ctx, ast.Store)):
                names.add(node.attr)
            elif stored and isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
                names.add(node.target.id)
        return {name for name in names if re.match("_[a-z]", name)}

    framework = private(MODULES.keys() - set(MODELS), stored=True)
    assert (private(MODELS, stored=False) - private(MODELS, stored=True)) & framework == set()


def test_the_framework_names_no_application() -> None:
    files = [ROOT / path for path in cpp_files("cugna", "core", "python")]
    files += [path for path in MODULES.values() if path.is_relative_to(ROOT / "python")]
    assert not [
        f"{path}: {name}"
        for path in files
        for name in APPLICATIONS.findall(path.read_text("utf-8"))
    ]
