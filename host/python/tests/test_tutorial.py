"""Follows docs/python-kernels.md in an empty folder, in one interpreter."""

import re
import subprocess
import sys
import traceback
from pathlib import Path

import pytest
import torch
from test_docs import DOCS
from torch.testing import assert_close

import inbounds

pytestmark = pytest.mark.compiles


def follow(capsys):
    """Returns the session's variables. An edit is undone after the code that shows its effect."""
    source, text, session = Path("splat.rs"), "", {}
    page = (DOCS / "python-kernels.md").read_text()
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language == "rust":
            source.write_text(text := text + block)
        elif language == "diff":
            old, new = (line[1:] for line in block.splitlines())
            source.write_text(text.replace(old, new))
        elif language == "python":
            try:
                exec(block, session)  # noqa: S102
            except (TypeError, inbounds.KernelError) as error:
                print(*traceback.format_exception_only(error), end="")
            source.write_text(text)
        elif language == "text":
            assert capsys.readouterr().out == block
        else:
            subprocess.run([sys.executable, *block.split()[1:]], check=True)
    return session


def splat_in_torch(image, flow):
    height, width = image.shape[2:]
    x, y = flow[:, 0] + torch.arange(width), flow[:, 1] + torch.arange(height)[:, None]
    to_column = (1 - (x[..., None] - torch.arange(width)).abs()).relu()
    to_row = (1 - (y[..., None] - torch.arange(height)).abs()).relu()
    return torch.einsum("ncij,nijy,nijx->ncyx", image, to_row, to_column)


def test_the_tutorial(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    session = follow(capsys)
    session["kernels"] = inbounds.load("splat.kernels")

    torch.manual_seed(0)
    inputs = [(2 * torch.randn(2, channels, 9, 17)).requires_grad_() for channels in (3, 2)]
    upstream, splat = torch.randn(2, 3, 9, 17), session["Splat"].apply
    compiled = torch.compile(lambda *given: splat(*given), fullgraph=True, backend="aot_eager")
    want = splat_in_torch(*inputs)
    gradients = torch.autograd.grad(want, inputs, upstream)
    for run in (splat, compiled):
        got = run(*(each.to(session["device"]) for each in inputs)).cpu()
        assert_close((got, torch.autograd.grad(got, inputs, upstream)), (want, gradients))


def test_the_readme(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    kernel, script = re.findall(
        r"```\w+\n(.*?)```", (DOCS.parent / "README.md").read_text(), re.DOTALL
    )[:2]
    Path("scale.rs").write_text(kernel)
    exec(script, {})  # noqa: S102
    assert script.endswith(f"  # {capsys.readouterr().out}")
