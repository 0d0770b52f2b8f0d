"""Compiles a file or a crate of kernels, for the CPU and the GPU at once."""

import io
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from inbounds import _native

# The user's file stays where it is, so that the compiler's messages name it.
CRATE_AROUND_A_FILE = """
#![no_std]
#![feature(prelude_import)]
#![allow(internal_features, unused_imports)]
extern crate inbounds_kernels;
#[prelude_import]
use inbounds_kernels::abi::file_prelude::*;
embed_ptx!();
#[path = "{}"]
pub mod file;
use file::*;
"""
#: The Rust path of such a file.
FILE_MODULE = "inbounds_file::file::"
#: What cargo reads in a crate's folder and in those above it, and does not report.
CARGO_FILES = ("Cargo.toml", "Cargo.lock", ".cargo/config.toml", ".cargo/config")


class Compiled(NamedTuple):
    library: bytes
    ptx: str
    #: The user's files and variables of the environment that it read. Some may not exist.
    files: set[Path]
    variables: set[str]


def workspace_in(folder: Path) -> Path:
    """The kernel language and its dependencies, from the wheel."""
    workspace, draft = folder / "workspace", folder / "draft"
    if not workspace.exists():
        shutil.rmtree(draft, ignore_errors=True)
        zipfile.ZipFile(io.BytesIO(_native.workspace())).extractall(draft)
        draft.rename(workspace)
    return workspace


def compile_source(source: Path, allows_unsafe: bool, folder: Path) -> Compiled:
    """`folder` keeps what later builds can use again. No other build uses it meanwhile."""
    if source.is_dir():
        crate, targets, files = source, folder / "crates", set()
    else:
        crate, targets, files = workspace_in(folder), folder / "files", {source}
        literal = "".join(f"\\u{{{ord(character):x}}}" for character in str(source))
        (crate / "lib.rs").write_text(CRATE_AROUND_A_FILE.format(literal))
    with ThreadPoolExecutor() as pool:
        builds = [
            pool.submit(_native.compile, crate, targets / name, name == "gpu", allows_unsafe)
            for name in ("cpu", "gpu")
        ]
        # After an interrupt here, the pool still waits for the compilers, which use `folder`.
        products, paths, variables = zip(*(build.result() for build in builds))
    files.update(path for each in paths for path in each if not path.is_relative_to(folder))
    if source.is_dir():
        above = {parent for path in (*files, source / "Cargo.toml") for parent in path.parents}
        files.update(parent / name for parent in above for name in CARGO_FILES)
    return Compiled(products[0], products[1].decode(), files, set().union(*variables))
