"""Opens what `kiln build` wrote."""

import json
import os
import threading
from pathlib import Path
from typing import Any

from kiln.entry import Entry
from kiln.interpreter import Program
from kiln.native import NativeLibrary

MANIFEST_VERSION = 1


class Library:
    """Each entry is an attribute, and an item of `entries`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        manifest = path.with_name(path.stem.removeprefix("lib") + ".json")
        self.manifest: dict[str, Any] = json.loads(manifest.read_text(encoding="utf-8"))
        if (version := self.manifest.get("version")) != MANIFEST_VERSION:
            raise RuntimeError(f"{manifest} has version {version}; build it with this Kiln")
        native = NativeLibrary(path, self.manifest["name"])
        program = Program(manifest.with_suffix(".tile.mlir"), self.manifest.get("source_hash", ""))
        self.entries = {
            record["name"]: Entry(native, program, record)
            for record in self.manifest["entries"]
            if record["kind"] == "entry"
        }
        self.__doc__ = "\n".join(str(entry.signature) for entry in self.entries.values())
        vars(self).update(self.entries | vars(self))

    def __getattr__(self, name: str) -> Entry:
        names = ", ".join(vars(self).get("entries", ())) or "none"
        raise AttributeError(f"the library has no entry '{name}'; its entries are: {names}")

    def __repr__(self) -> str:
        return f"<kiln library {self.path}: {', '.join(self.entries)}>"


_loaded: dict[tuple[Path, int, int], Library] = {}
_lock = threading.Lock()


def load(library: str | os.PathLike[str]) -> Library:
    """Opens libNAME.so, or the one library in a folder. Its manifest must lie beside it."""
    path = Path(library).absolute()
    if path.is_dir():
        found = sorted(path.glob("lib*.so"))
        if len(found) != 1:
            raise FileNotFoundError(f"{path} holds {len(found)} libraries; name one libNAME.so")
        path = found[0]
    if path.suffix == ".a":
        raise ValueError(f"{path} is a static library; load {path.with_suffix('.so').name}")
    status = path.stat()
    identity = (path, status.st_ino, status.st_mtime_ns)
    with _lock:
        if identity not in _loaded:
            _loaded[identity] = Library(path)
        return _loaded[identity]
