"""The file of built kernels. It is a ZIP archive, whose checksums reveal a damaged one."""

import io
import json
import os
import uuid
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from inbounds._native import ABI_VERSION, BuildError


@dataclass(frozen=True)
class Built:
    #: With the kernels' declarations, and their code for the CPU.
    library: bytes
    ptx: str
    #: A hash of the user's own source, by which a traced program names its kernels.
    identity: str
    #: What the build depended on. Only the cache keeps these.
    inputs: dict[str, dict[str, str | None]] = field(default_factory=dict, compare=False)


def read(path: Path) -> Built:
    contents = io.BytesIO(path.read_bytes())
    try:
        with zipfile.ZipFile(contents) as archive:
            about = json.loads(archive.read("inbounds.json"))
            if about["abi"] == ABI_VERSION:
                library, ptx = archive.read("cpu.so"), archive.read("gpu.ptx").decode()
                return Built(library, ptx, about["identity"], about["inputs"])
    # Damage surfaces as any of a dozen types.
    except Exception as error:
        raise BuildError("it is damaged, or is no file of built kernels") from error
    raise BuildError("it comes from an incompatible release of inbounds")


def write(built: Built, path: Path) -> None:
    """The file appears whole or not at all."""
    about = {"abi": ABI_VERSION, "identity": built.identity, "inputs": built.inputs}
    members: dict[str, str | bytes] = {
        "inbounds.json": json.dumps(about),
        "cpu.so": built.library,
        "gpu.ptx": built.ptx,
    }
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        with zipfile.ZipFile(draft, "x") as archive:
            for name, contents in members.items():
                archive.writestr(zipfile.ZipInfo(name), contents, zipfile.ZIP_DEFLATED)
        os.replace(draft, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
