import ast
import re
from pathlib import Path

import pytest

from benchmarks.__main__ import BENCHMARKS, main
from benchmarks.measure import show

ROOT = Path(__file__).parents[1]


@pytest.mark.benchmark
@pytest.mark.parametrize("name", BENCHMARKS)
def test_benchmark_prints_finite_figures(name, data, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("windml.icing.synthesis.textures.STEPS", 2)
    data("damage")  # Stands for the whole of the real data.
    main([name, "--tiny"])
    printed = capsys.readouterr().out
    assert re.search(r"^\n.+\n.+\n.*\d\.\d", printed, re.MULTILINE), "no title, header and row"
    assert not re.search(r"(?i)\b(nan|inf|NaT)\b|Empty DataFrame", printed), printed


def test_table_tells_a_failed_figure_from_one_that_does_not_apply(capsys):
    show("Title", [{"s": 0.12345, "peer": float("nan")}, {"s": 2.0}])
    assert capsys.readouterr().out.split() == ["Title", "s", "peer", "0.123", "NaN", "2.0", "–"]


@pytest.fixture(scope="module")
def public():
    """Every dotted name in the packages' stubs and in the reference."""
    names, module = set(), None
    for stub in (ROOT / "windml").rglob("__init__.pyi"):
        package = ".".join(stub.parent.relative_to(ROOT).parts)
        names |= {f"{package}.{name}" for name in re.findall(r" as (\w+)", stub.read_text())}
    for line in (ROOT / "docs/reference.rst").read_text().splitlines():
        if line.startswith(".. currentmodule::"):
            module = line.split()[-1]
        elif re.fullmatch(r"   [\w.]+", line):
            names.add(f"{module}.{line.strip()}")
    return names


def private_names(source, public):
    """List what some code imports from windml, or reaches through an import, and is not public."""
    nodes, imported = list(ast.walk(ast.parse(source))), {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported |= {each.asname or each.name: prefix + each.name for each in node.names}
    used = set(imported.values())
    for node in nodes:
        if isinstance(node, ast.Attribute) and re.fullmatch(r"[\w.]+", ast.unparse(node)):
            first, _, rest = ast.unparse(node).partition(".")
            used.add(f"{imported.get(first)}.{rest}")
    modules = {name.rsplit(".", depth)[0] for name in public for depth in (1, 2, 3)}
    objects = tuple(f"{name}." for name in public - modules)
    ours = {name for name in used if name.split(".")[0] == "windml"}
    return sorted(name for name in ours - modules if not f"{name}.".startswith(objects))


@pytest.mark.parametrize(
    "file", sorted(str(path.relative_to(ROOT)) for path in (ROOT / "benchmarks").rglob("*.py"))
)
def test_benchmarks_use_public_names_only(file, public):
    assert private_names((ROOT / file).read_text(), public) == []


def test_private_names_are_noticed(public):
    source = (
        "import windml.core.run; from windml import icing; from windml.icing.park import Park\n"
        "icing.IceDetector.paper(), icing.prepare"
    )
    expected = ["windml.core.run", "windml.icing.park.Park", "windml.icing.prepare"]
    assert private_names(source, public) == expected
