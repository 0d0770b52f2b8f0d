"""Each Python block of the docs runs, and prints what its comments say."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parent.parent.parent.parent / "docs"


@pytest.mark.parametrize(
    "page", ["convolution", "images", "lookups", "python", "rasterization", "rendering"]
)
def test_python_blocks(page, python):
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL)
    assert blocks
    for block in blocks:
        printed = python(block).splitlines()
        assert printed and set(re.findall(r"print\(.*  # (.*)", block)) <= set(printed)
