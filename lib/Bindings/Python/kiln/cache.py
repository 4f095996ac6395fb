"""Compiles a program once, and keeps its library on disk.

Which files a build reads is known only after it has run. So a *request* (the sources, the
options and the compiler) names a list of those files, and the request together with their
contents names a library. A library's folder appears by one rename and never changes. It
holds a checksum of its files, and one that no longer matches is built again.
"""

import fcntl
import hashlib
import os
import re
import shlex
import shutil
import textwrap
import time
import uuid
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from kiln.frameworks import ELEMENTS
from kiln.library import LazyLibrary, Library, load
from kiln.tools import PREFIX, CompileError, environment, run_kiln

Source = str | os.PathLike[str]

CACHE_FORMAT = "v1"
CHECKSUM = "checksum"
# Those of the files that `kiln build` writes.
BUILT_SUFFIXES = (".so", ".a", ".h", ".json", ".fatbin", ".mlir")
SETTINGS = (
    *("KILN_CUDA", "KILN_PTXAS", "KILN_FATBINARY", "KILN_LIBDEVICE", "KILN_LINKER"),
    *("KILN_TARGET_PATH", "KILN_FATAL_NOTES"),
)


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    folder = Path(os.environ.get("KILN_CACHE_DIR") or Path(home, "kiln"), CACHE_FORMAT).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:32]


def write_atomically(path: Path, contents: bytes) -> None:
    draft = path.with_name(f"draft-{uuid.uuid4().hex}")
    draft.write_bytes(contents)
    draft.replace(path)


def contents_of(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() else None
    except OSError:
        return None


def checksum_of(folder: Path) -> bytes:
    checksum = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in BUILT_SUFFIXES:
            checksum.update(os.fsencode(path.name) + (contents_of(path) or b""))
    return checksum.hexdigest().encode()


def is_intact(folder: Path) -> bool:
    recorded = contents_of(folder / CHECKSUM)
    return recorded is not None and recorded == checksum_of(folder)


def is_text(source: str) -> bool:
    is_file_name = source.lower().endswith((".kiln", ".mlir", ".py"))
    return "\n" in source or (" " in source and not is_file_name)


def store(text: str, name: str) -> Path:
    """Text becomes a file, for the compiler to read and for diagnostics to cite."""
    path = cache_folder() / f"source-{digest([text])}" / name
    if contents_of(path) != text.encode():
        path.parent.mkdir(exist_ok=True)
        write_atomically(path, text.encode())
    return path


def as_file(source: Source) -> Path:
    if not isinstance(source, str) or not is_text(source):
        return Path(source).absolute()
    return store(textwrap.dedent(source), "program.kiln")


def spell(value: object) -> str:
    """A define's value in Kiln's syntax. An array library's element type becomes Kiln's."""
    if isinstance(value, tuple | list):
        return "(" + "".join(f"{spell(member)}, " for member in value) + ")"
    if isinstance(value, str):
        return value
    name = getattr(value, "__name__", str(value)).rpartition(".")[2]
    return ELEMENTS.get(name, str(value))


def read_depfile(path: Path) -> list[Path]:
    lines = os.fsdecode(path.read_bytes()).rstrip("\n").split(" \\\n  ")[1:]
    return [Path(re.sub(r"\\([ #:])|\$(\$)", r"\1\2", line)) for line in lines]


def folder_for(request: Path, inputs: Sequence[Path]) -> Path:
    return request / digest((str(path), contents_of(path)) for path in inputs)


def build(request: Path, words: Sequence[str | Path], cwd: str | None, emit: str | None) -> Path:
    draft = request / f"draft-{uuid.uuid4().hex}"
    draft.mkdir()
    started = time.time_ns()
    try:
        extra = ["--depfile", f"{draft}/inputs.d", *(["--emit", emit] if emit else [])]
        done = run_kiln("build", *words, "-o", draft, *extra, cwd=cwd)
        if done.returncode != 0:
            raise CompileError(done.stderr.strip())
        if done.stderr:
            warnings.warn(done.stderr.strip(), stacklevel=4)
        # A module that is already outlined has no stage for the interpreter, so this may fail.
        run_kiln("build", *words, "-o", draft, "--emit", "tile", cwd=cwd)
        inputs = read_depfile(draft / "inputs.d")
        # An extract holds all that it uses of the Python files that it cites.
        if inputs and inputs[0].suffix == ".extract":
            inputs = [path for path in inputs if path.suffix != ".py"]
        folder = folder_for(request, inputs)
        # A file that was saved meanwhile may not be what the compiler read.
        if any(started <= path.stat().st_mtime_ns <= time.time_ns() for path in inputs):
            folder = request / draft.name.replace("draft", "once")
        if not is_intact(folder):
            (draft / CHECKSUM).write_bytes(checksum_of(draft))
            shutil.rmtree(folder, ignore_errors=True)
            draft.rename(folder)
        write_atomically(request / "inputs", b"\0".join(map(os.fsencode, inputs)))
        return folder
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def inputs_of(request: Path) -> list[Path]:
    names = (contents_of(request / "inputs") or b"").split(b"\0")
    return [Path(os.fsdecode(name)) for name in names]


def built_folder(words: Sequence[str | Path], cwd: str | None, emit: str | None = None) -> Path:
    """The outputs of `kiln build`. `cwd` is given if the words may hold relative paths."""
    compiler, settings = (PREFIX / "bin/kiln").stat(), environment()
    request = cache_folder() / digest(
        [
            *map(str, words),
            cwd,
            emit,
            (str(PREFIX), compiler.st_size, compiler.st_mtime_ns),
            *(settings.get(name) for name in SETTINGS),
        ]
    )
    request.mkdir(exist_ok=True)
    with open(request / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        folder = folder_for(request, inputs_of(request))
        return folder if is_intact(folder) else build(request, words, cwd, emit)


_checked: dict[Path, LazyLibrary] = {}


def compile(
    source: Source | Sequence[Source],
    defines: Mapping[str, object] | None = None,
    *,
    targets: str | Sequence[str] = (),
    checks: str | bool | None = None,
    options: str | Sequence[str] = (),
) -> Library:
    """Compiles a file, the text of a program, or a list of those.

    `defines` are `-D` options, and `options` are further words for `kiln build`. Without
    `targets`, the program is checked now and built for each GPU when a call first meets it.
    `checks` is "asserts", "bounds", or "all" or True. Its default is the variable KILN_CHECKS.
    """
    sources = [source] if isinstance(source, str | os.PathLike) else source
    files = [as_file(each) for each in sources]
    settings = [f"-D{name}={spell(value)}" for name, value in sorted((defines or {}).items())]
    further = ["--keep-paths", *(shlex.split(options) if isinstance(options, str) else options)]
    if checks := os.environ.get("KILN_CHECKS") if checks is None else checks:
        further += ["--checks", "all" if checks is True else checks]
    if targets:
        further += ["--target", targets if isinstance(targets, str) else ",".join(targets)]
    cwd = os.getcwd() if options else None
    words: list[str | Path] = [*files, *settings, *further]
    has_targets = any(word.partition("=")[0] == "--target" for word in further)
    if has_targets or any(file.suffix.lower() == ".mlir" for file in files):
        return load(built_folder(words, cwd))

    folder = built_folder(words, cwd, "interface")
    (interface,), (stage,) = folder.glob("*.interface.json"), folder.glob("*.tile.mlir")
    inputs = inputs_of(folder.parent)

    def build_for(target: str) -> Library:
        # A source may have been edited or removed since it was checked.
        is_current = folder_for(folder.parent, inputs) == folder
        program = words if is_current else [stage, *further]
        return load(built_folder([*program, "--target", target], cwd))

    return _checked.setdefault(
        folder, LazyLibrary(interface, [*map(str, files), *settings], build_for)
    )
