"""`inbounds.load`, and `python -m inbounds build`."""

import os
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

from inbounds import _native
from inbounds._kernels import archive
from inbounds._kernels.cache import built_from
from inbounds._kernels.compiler import FILE_MODULE
from inbounds._kernels.kernel import Kernel
from inbounds._native import BuildError


class Kernels:
    """What `load` gives. Each kernel is an attribute, and an item under its path in Rust."""

    def __init__(self, by_path: dict[str, Kernel]) -> None:
        self.__by_path = by_path
        self.__doc__ = "\n\n".join(str(kernel.__doc__) for kernel in by_path.values())
        names = Counter(kernel.__name__ for kernel in by_path.values())
        for path, kernel in by_path.items():
            if names[kernel.__name__] == 1 or path == kernel.__name__:
                setattr(self, kernel.__name__, kernel)

    def __getitem__(self, path: str) -> Kernel:
        return self.__by_path[path]

    def __getattr__(self, name: str) -> Kernel:
        # `copy` asks for special names before there is any attribute.
        if name.startswith("_"):
            raise AttributeError(name)
        paths = [f'["{path}"]' for path in self.__by_path if path.endswith(f"::{name}")]
        if paths:
            raise AttributeError(f"several kernels are named `{name}`: use {' or '.join(paths)}")
        raise AttributeError(f"there is no kernel `{name}` among {', '.join(self.__by_path)}")

    def __repr__(self) -> str:
        return f"<kernels {', '.join(self.__by_path)}>"


@cache
def kernels_of(built: archive.Built) -> Kernels:
    """Cached, as a library is never closed."""
    by_path = {}
    for native in _native.open_kernels(built.library, built.ptx):
        root = FILE_MODULE if native.path.startswith(FILE_MODULE) else "::"
        path = native.path.partition(root)[2].replace("r#", "")
        by_path[path] = Kernel(native, f"{built.identity}::{path}")
    return Kernels(by_path)


def is_source(path: Path) -> bool:
    return path.suffix == ".rs" or path.name == "Cargo.toml" or path.is_dir()


def build(path: Path, allows_unsafe: bool) -> archive.Built:
    source = (path.parent if path.name == "Cargo.toml" else path).absolute()
    # Raises the system's own error for a file that cannot be read.
    (source / "Cargo.toml" if source.is_dir() else source).open().close()
    try:
        built = built_from(source, allows_unsafe)
    except BuildError as error:
        is_about_unsafe = "-F unsafe-code" in str(error)
        advice = "\n\nTo allow `unsafe`, pass allow_unsafe=True or --allow-unsafe"
        raise BuildError(f"{error}{advice if is_about_unsafe else ''}") from None
    if ".entry" not in built.ptx:
        raise BuildError(f"{path} has no #[kernel] function")
    return built


def load(path: str | os.PathLike[str], *, allow_unsafe: bool = False) -> Kernels:
    """The kernels in a `.rs` file, a crate's folder, or a file from `python -m inbounds build`.

    Launch one as `kernels.name[blocks](arguments)`. Source is compiled when it has changed, and may use
    `unsafe` only if `allow_unsafe`. Loading runs the file's code, as importing a module does.
    """
    path = Path(path).expanduser()
    if is_source(path):
        return kernels_of(build(path, bool(allow_unsafe)))
    try:
        return kernels_of(archive.read(path))
    except BuildError as error:
        advice = "Build it again with `python -m inbounds build`"
        raise BuildError(f"cannot load {path}: {error}. {advice}") from None


def build_to_file(source: Path, output: Path, allows_unsafe: bool) -> None:
    if not is_source(source):
        raise ValueError(f"{source} is neither a .rs file nor a crate's folder")
    if is_source(output):
        raise ValueError(f"{output} is a folder or a source file: choose another output")
    built = build(source, allows_unsafe)
    kernels_of(built)
    archive.write(replace(built, inputs={}), output)
