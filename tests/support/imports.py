"""Which source file imports which, in Rust and in Python."""

import ast
import re
from functools import cache

from support.command import REPOSITORY

COLLECTOR, LOOPS, TESTBED = (REPOSITORY / crate / "src" for crate in ("collector", "loops", "testbed"))
ANALYSIS = REPOSITORY / "analysis" / "spinwatt"


def rust_code(path):
    """A file without its comments and its tests."""
    code = re.split(r"#\[cfg\(test\)\]\nmod tests \{", path.read_text())[0]
    return re.sub(r"^\s*//.*\n", "", code, flags=re.MULTILINE)


def rust_files(root):
    is_test = re.compile(r"\b(tests|made_up|properties)\b").search
    return [path for path in sorted(root.rglob("*.rs")) if not is_test(str(path.relative_to(root)))]


def rust_imports(root):
    graph = {}
    for path in rust_files(root):
        own = path.parent if path.name in ("mod.rs", "lib.rs") else path.with_suffix("")
        graph[path] = set()
        for names in _rust_paths(rust_code(path)):
            module = root if names[0] == "crate" else own
            for name in names:
                module = module.parent if name == "super" else module
                module = module / name if _rust_file(module / name) else module
            # The crate's root has only the macros that a module exports.
            graph[path] |= {_rust_file(module)} - {path, None}
    return graph


@cache
def _rust_file(module):
    return next((path for path in (module.with_suffix(".rs"), module / "mod.rs") if path.is_file()), None)


def _rust_paths(code):
    # `a::{b, c}` becomes `a::b, a::c`, from the innermost braces outwards.
    group = re.compile(r"(?<![\w:])((?:\w+::)+)\{([^{}]*)\}")
    while group.search(code):
        code = group.sub(lambda found: ",".join(found[1] + it.strip() for it in found[2].split(",")), code)
    return [found.split("::") for found in re.findall(r"(?<![$\w:])\w+(?:::\w+)+", code)]


def python_imports():
    graph = {}
    for path in sorted(ANALYSIS.rglob("*.py")):
        names = []
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{path} has a relative import"
                names += [f"{node.module}.{alias.name}" for alias in node.names]
            elif isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
        graph[path] = {_python_file(name) for name in names if name.split(".")[0] == "spinwatt"} - {path}
    return graph


def _python_file(dotted):
    module = ANALYSIS.parent.joinpath(*dotted.split("."))
    while not (module.is_dir() or module.with_suffix(".py").is_file()):
        module = module.parent
    return module / "__init__.py" if module.is_dir() else module.with_suffix(".py")
