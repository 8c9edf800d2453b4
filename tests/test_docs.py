"""Every Python example in the README and the manual runs."""

import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
_BLOCK = re.compile(r"^( *)```(?:python|py)\b.*\n((?s:.*?))^ *```", re.MULTILINE)


def examples(page):
    """Each block, compiled so that a traceback names its line of the page."""
    text = page.read_text(encoding="utf-8")
    return [
        compile(
            "\n" * text.count("\n", 0, block.start(2)) + re.sub(f"(?m)^{block[1]}", "", block[2]),
            page,
            "exec",
        )
        for block in _BLOCK.finditer(text)
    ]


PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if _BLOCK.search(page.read_text(encoding="utf-8"))
]


@pytest.fixture
def scratch(example, spark, tmp_path, monkeypatch):
    """Work in a copy of the example. Java started in another folder, so Hadoop must be told as well."""
    shutil.copytree(example, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    hadoop = spark._jvm.org.apache.hadoop.fs
    files = hadoop.FileSystem.get(spark._jsc.hadoopConfiguration())
    before = files.getWorkingDirectory()
    files.setWorkingDirectory(hadoop.Path(str(tmp_path)))
    yield
    files.setWorkingDirectory(before)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, scratch):
    names = {"__name__": "__main__"}
    for block in examples(page):
        exec(block, names)


def test_indented_examples_are_found_and_keep_their_lines(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```sh\nls\n```\n\n```python\nn = 0\n```\n\n1. Then:\n\n   ```python\n   1 / n\n   ```\n")
    first, second = examples(page)
    exec(first, names := {})
    with pytest.raises(ZeroDivisionError) as raised:
        exec(second, names)
    assert raised.tb.tb_next.tb_lineno == 12
    assert ROOT / "docs/python.md" in PAGES
