"""`load` builds what has changed, and only that, whatever happens to a build."""

import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest

import inbounds
from inbounds import BuildError
from inbounds._kernels import cache

pytestmark = pytest.mark.compiles
ROOT = Path(__file__).resolve().parents[3]
KERNEL = """
#[kernel]
pub fn fill(block: &mut Block<1>, y: Output<f32, 1>) {{
    block.phase(|thread| y.write(thread, 0, {}));
}}
"""
PRINT_VALUE = """
import sys, inbounds, numpy
inbounds.load(sys.argv[1]).fill[1](y := numpy.zeros(1, "f4"), device="cpu")
print(y[0])
"""


def value_of(kernels):
    kernels.fill[1](y := np.zeros(1, np.float32))
    return y[0]


def start(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *arguments], **pipes | options)


@pytest.fixture
def source(tmp_path):
    (folder := tmp_path / """it's a "folder" $é\\ {}""").mkdir()
    (path := folder / "my kernels.rs").write_text(KERNEL.format("1.0"))
    return path


@pytest.fixture
def builds(monkeypatch):
    """The sources that have been compiled."""
    compile_source, seen = cache.compile_source, []
    monkeypatch.setattr(cache, "compile_source", lambda *a: seen.append(a[0]) or compile_source(*a))
    return seen


def test_each_input_of_a_build_is_watched(source, builds, monkeypatch):
    (helper := source.with_name("helper.rs")).write_text("pub const VALUE: f32 = 1.0;")
    value = 'helper::VALUE + option_env!("EXTRA").map_or(0.0, |text| text.len() as f32)'
    source.write_text("mod helper;" + KERNEL.format(value))
    first = inbounds.load(source)
    os.utime(source)
    monkeypatch.chdir(source.parent)
    assert value_of(inbounds.load(source.name)) == 1 and len(builds) == 1

    dates = helper.stat().st_atime_ns, helper.stat().st_mtime_ns
    helper.write_text("pub const VALUE: f32 = 2.0;")
    os.utime(helper, ns=dates)
    assert (value_of(inbounds.load(source)), value_of(first)) == (2, 1)
    monkeypatch.setenv("EXTRA", "abc")
    assert value_of(inbounds.load(source)) == 5 and len(builds) == 3

    monkeypatch.setattr(inbounds._native, "compiler", lambda: None)
    assert value_of(inbounds.load(source)) == 5 and len(builds) == 3
    monkeypatch.setattr(inbounds._native, "compiler", lambda: "a later one")
    assert value_of(inbounds.load(source)) == 5 and len(builds) == 4


def test_an_edit_during_the_build_is_not_lost(source, monkeypatch):
    def compile_then_edit(*arguments):
        monkeypatch.undo()
        compiled = cache.compile_source(*arguments)
        source.write_text(KERNEL.format("2.0"))
        return compiled

    monkeypatch.setattr(cache, "compile_source", compile_then_edit)
    assert value_of(inbounds.load(source)) == 2


def test_a_crate(tmp_path, builds):
    (tmp_path / "src").mkdir()
    dependency = f'inbounds-kernels = {{ path = "{ROOT}/kernels-gpu" }}'
    manifest = f'[package]\nname = "my-crate"\nedition = "2024"\n[dependencies]\n{dependency}\n'
    (tmp_path / "Cargo.toml").write_text(manifest + "[features]\nmore = []\n")
    shutil.copy(ROOT / "Cargo.lock", tmp_path)
    kernel = KERNEL.format('if cfg!(feature = "more") { 2.0 } else { 1.0 }')
    library = f"#![no_std]\nuse inbounds_kernels::prelude::*;\nembed_ptx!();\n{kernel}"
    (tmp_path / "src/lib.rs").write_text(library)
    assert (
        value_of(inbounds.load(tmp_path)) == value_of(inbounds.load(tmp_path / "Cargo.toml")) == 1
    )
    assert len(builds) == 1 and not (tmp_path / "target").exists()
    (tmp_path / "Cargo.toml").write_text(manifest + '[features]\nmore = []\ndefault = ["more"]\n')
    assert value_of(inbounds.load(tmp_path)) == 2

    (helper := tmp_path / "helper").mkdir()
    (helper / "Cargo.toml").write_text('[package]\nname = "helper"\n[lib]\npath = "lib.rs"\n')
    (tmp_path / "Cargo.toml").write_text(manifest + 'helper = { path = "helper" }\n')
    (tmp_path / "src/lib.rs").write_text(library.replace(kernel, KERNEL.format("helper::VALUE")))
    for value in (3, 4):
        (helper / "lib.rs").write_text(f"#![no_std]\npub const VALUE: f32 = {value}.0;")
        os.utime(helper / "lib.rs", (0, 0))
        assert value_of(inbounds.load(tmp_path)) == value


def test_a_linked_cache_and_closed_descriptors(source, tmp_path, python):
    (tmp_path / "link").symlink_to(cache.private_folder().parents[1])
    script = f"""
        import inbounds, numpy, os, pathlib
        source, y = pathlib.Path({str(source)!r}), numpy.zeros(1, "f4")
        for value in (5.0, 6.0):
            source.write_text({KERNEL!r}.format(value))
            inbounds.load(source).fill[1](y, device="cpu")
            os.closerange(3, 100)
            print(y[0])
    """
    assert python(script, XDG_CACHE_HOME=str(tmp_path / "link")) == "5.0\n6.0\n"


RECURSIVE = "fn fibonacci(n: usize) -> f32 { if n < 2 { 1.0 } else { fibonacci(n - 1) + fibonacci(n - 2) } }"


@pytest.mark.parametrize(
    "text, message",
    [
        (KERNEL.format("1"), "expected `f32`, found integer"),
        (KERNEL.format("fibonacci(y.len())") + RECURSIVE, "cannot use recursion"),
    ],
    ids=["type", "recursion"],
)
def test_an_error_is_at_the_users_own_line(source, text, message):
    source.write_text(text)
    with pytest.raises(BuildError, match=message) as caught:
        inbounds.load(source)
    assert f"{source}:4:" in str(caught.value) and "lib.rs" not in str(caught.value)


def test_unsafe_needs_the_callers_leave(source):
    text = KERNEL.format("unsafe { *[3.0].get_unchecked(0) }")
    source.write_text("#![allow(unsafe_code)]" + text)
    assert value_of(inbounds.load(source, allow_unsafe=True)) == 3
    with pytest.raises(BuildError, match="forbid(.|\n)*allow_unsafe=True"):
        inbounds.load(source)


def test_nothing_to_load(source):
    for missing in ("other.rs", "other.kernels", "."):
        with pytest.raises(FileNotFoundError):
            inbounds.load(source.parent / missing)
    source.write_text("pub fn fill() {}")
    with pytest.raises(BuildError, match=r"has no #\[kernel\] function"):
        inbounds.load(source)


def test_eight_ranks_build_once(source, tmp_path):
    (cargo := tmp_path / "cargo").write_text(f'#!/bin/sh\necho >> {tmp_path}/log\nexec cargo "$@"')
    cargo.chmod(0o755)
    variables = os.environ | {"CARGO": str(cargo)}
    ranks = [start("-c", PRINT_VALUE, source, env=variables) for _ in range(8)]
    assert [rank.communicate() for rank in ranks] == [("1.0\n", "")] * 8
    assert (tmp_path / "log").read_text() == "\n\n", "one build for each device"


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_a_killed_build(source, tmp_path, kill):
    (cargo := tmp_path / "cargo").write_text(f'#!/bin/sh\ntouch {tmp_path}/began\nexec cargo "$@"')
    cargo.chmod(0o755)
    variables = os.environ | {"CARGO": str(cargo)}
    victim = start("-c", PRINT_VALUE, source, env=variables, start_new_session=True)
    while not (tmp_path / "began").exists():
        assert victim.poll() is None
        time.sleep(0.01)
    time.sleep(0.2)
    kill(victim.pid, signal.SIGKILL)
    source.write_text(KERNEL.format("2.0"))
    assert value_of(inbounds.load(source)) == 2
    assert victim.wait() == -signal.SIGKILL


def test_a_full_disk(source):
    def load_with_room_for(size):
        limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"
        return start("-c", limit + PRINT_VALUE, source).communicate()

    assert "BuildError: cannot write to the cache" in load_with_room_for(10)[1]
    assert "BuildError: the build failed" in load_with_room_for(20_000)[1]
    assert value_of(inbounds.load(source)) == 1


def test_a_damaged_entry_is_built_again_even_if_it_cannot_be_kept(source, builds, monkeypatch):
    def truncating(built, path):
        write(built, path)
        os.truncate(path, 1000)
        raise OSError("no space left on device")

    write = cache.archive.write
    monkeypatch.setattr(cache.archive, "write", truncating)
    assert value_of(inbounds.load(source)) == value_of(inbounds.load(source)) == 1
    assert len(builds) == 2


def test_the_cache_is_private(source, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("RUSTC", "no such program")
    with pytest.raises(BuildError, match="needs Rust"):
        inbounds.load(source)
    assert (tmp_path / "inbounds").stat().st_mode & 0o777 == 0o700
    (tmp_path / "inbounds").chmod(0o777)
    with pytest.raises(BuildError, match="another user can write to the cache"):
        inbounds.load(source)


def test_a_built_file(source, tmp_path):
    built, (screen, terminal) = tmp_path / "fill.kernels", pty.openpty()
    assert start("-m", "inbounds", "build", source, "-o", built, stderr=terminal).wait() == 0
    assert b"compiling my kernels.rs" in os.read(screen, 1000)
    _, complaint = start("-m", "inbounds", "build", source, "-o", source).communicate()
    assert "choose another output" in complaint and source.read_text() == KERNEL.format("1.0")

    source.unlink()
    no_rust = {"PYTHONPATH": os.pathsep.join(sys.path), "PATH": "", "HOME": "/nonexistent"}
    assert start("-c", PRINT_VALUE, built, env=no_rust).communicate() == ("1.0\n", "")

    whole, other = built.read_bytes(), tmp_path / "other"
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for contents in (b"", whole[:100], whole[:middle], whole[:-1], flipped):
        other.write_bytes(contents)
        with pytest.raises(BuildError, match="is damaged.*Build it again"):
            inbounds.load(other)
    with zipfile.ZipFile(other, "w") as archive:
        archive.writestr("inbounds.json", json.dumps({"abi": inbounds._native.ABI_VERSION + 1}))
    with pytest.raises(BuildError, match="incompatible release.*Build it again"):
        inbounds.load(other)
