"""Each Python block of the docs runs, and prints what its comments say."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parent.parent.parent.parent / "docs"


@pytest.mark.parametrize("page", ["convolution.md", "lookups.md", "python.md", "rasterization.md"])
def test_python_blocks(page, python):
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert blocks
    for block in blocks:
        printed = python(block).splitlines()
        assert printed and set(re.findall(r"print\(.*  # (.*)", block)) <= set(printed)
