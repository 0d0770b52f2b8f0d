"""Builds a source once, until something that affects the result changes."""

import fcntl
import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from inbounds import _native
from inbounds._kernels import archive
from inbounds._kernels.archive import Built
from inbounds._kernels.compiler import compile_source
from inbounds._kernels.progress import progress
from inbounds._native import BuildError

ATTEMPTS = 3
NO_RUST = (
    "compiling kernels needs Rust, and there is no `rustc` on the PATH that runs. Install it with "
    "its `rust-src`, or load a file that `python -m inbounds build` has made on another machine"
)


def digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:32]


def digest_of_file(path: str) -> str | None:
    with suppress(OSError):
        return digest(Path(path).read_bytes())
    return None


def digest_of_variable(name: str) -> str | None:
    return digest(os.fsencode(os.environ[name])) if name in os.environ else None


def inputs_now(files: Iterable[str], variables: Iterable[str]) -> dict[str, dict[str, str | None]]:
    return {
        "files": {path: digest_of_file(path) for path in files},
        "variables": {name: digest_of_variable(name) for name in variables},
    }


@cache
def release() -> str:
    return f"{_native.VERSION}-{digest(_native.workspace())[:16]}"


def private_folder() -> Path:
    """This release's. Whoever can write to the cache can run code as its user."""
    root = _native.cache_folder().resolve()
    root.mkdir(0o700, parents=True, exist_ok=True)
    status = root.stat()
    if status.st_uid != os.geteuid() or status.st_mode & 0o022:
        raise BuildError(
            f"another user can write to the cache {root}: delete it, or set XDG_CACHE_HOME"
        )
    if status.st_mode & 0o077:
        root.chmod(0o700)
    (folder := root / f"kernels-{release()}").mkdir(exist_ok=True)
    return folder


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    with open(folder / "lock", "w") as lock:
        # If this process is killed, its compilers hold the lock until they have ended.
        os.set_inheritable(lock.fileno(), True)
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)


def if_fresh(entry: Path, compiler: str | None) -> Built | None:
    """A machine with no compiler takes any compiler's build."""
    with suppress(OSError, BuildError):
        built = archive.read(entry)
        inputs = built.inputs
        now = inputs_now(inputs["files"], inputs["variables"])
        if inputs == now | {"tools": {"rustc": compiler or inputs["tools"]["rustc"]}}:
            return built
    return None


def has_changed(path: str, since: int) -> bool:
    """Cargo itself writes the lock file."""
    if path.endswith("Cargo.lock") or not os.path.exists(path):
        return False
    return since <= os.stat(path).st_ctime_ns <= time.time_ns()


def build(source: Path, allows_unsafe: bool, folder: Path, compiler: str) -> Built:
    for _ in range(ATTEMPTS):
        start = time.time_ns()
        library, ptx, files, variables = compile_source(source, allows_unsafe, folder)
        inputs = inputs_now(map(str, files), variables)
        if not any(has_changed(path, start) for path in inputs["files"]):
            named = [*inputs["files"].items(), *inputs["variables"].items()]
            found = sorted((os.path.basename(name), value) for name, value in named if value)
            identity = digest(repr(found).encode())
            return Built(library, ptx, identity, inputs | {"tools": {"rustc": compiler}})
    raise BuildError(f"{source} changed each time that it was being compiled")


def built_from(source: Path, allows_unsafe: bool) -> Built:
    """`source` is an absolute path."""
    try:
        folder, compiler = private_folder(), _native.compiler()
        entry = folder / digest(os.fsencode(source) + bytes([allows_unsafe]))
        if built := if_fresh(entry, compiler):
            return built
        if compiler is None:
            raise BuildError(NO_RUST)
        with progress(f"inbounds: compiling {source.name}"), locked(folder):
            # Another process may have built it while this one waited.
            if built := if_fresh(entry, compiler):
                return built
            built = build(source, allows_unsafe, folder, compiler)
            with suppress(OSError):
                archive.write(built, entry)
            return built
    except OSError as error:
        advice = "Make room, or set XDG_CACHE_HOME to another folder"
        raise BuildError(f"cannot write to the cache: {error}. {advice}") from error
