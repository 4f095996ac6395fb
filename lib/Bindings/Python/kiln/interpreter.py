"""Runs an entry on arrays in the host's memory, through `kiln run --on cpu`."""

import re
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kiln.frameworks import Framework
from kiln.signature import Parameter, Signature
from kiln.tools import run_kiln

E2M1_VALUES = [sign * size for sign in (1, -1) for size in (0.0, 0.5, 1, 1.5, 2, 3, 4, 6)]


@dataclass(frozen=True)
class Program:
    """The stage `tile` of a library, and the hash of the sources that the library came from."""

    path: Path
    source_hash: str
    # The files and defines that it was made from, where those are known.
    sources: Sequence[str] = ()

    def source_words(self) -> list[str]:
        """The sources are preferred, since their .contract files lie beside them."""
        self.require_current()
        return [*self.sources] or [str(self.path)]

    def interpret(self, signature: Signature, values: dict[str, Any], framework: Framework) -> None:
        self.require_current()
        with tempfile.TemporaryDirectory(prefix="kiln-") as folder:
            interpret([self.path], signature, values, framework, folder)

    def require_current(self) -> None:
        advice = "use kiln.compile, or write it with `kiln build --emit tile`"
        if not self.path.is_file():
            problem = f"arrays on the CPU run on the interpreter, which needs {self.path}"
        elif f'tile.source_hash = "{self.source_hash}"'.encode() not in self.path.read_bytes():
            problem = f"{self.path} comes from other sources or defines than the library"
        else:
            return
        raise RuntimeError(f"{problem}; {advice}")


def is_packed(parameter: Parameter, array: Any) -> bool:
    return parameter.has_nibbles and array.dtype.name in ("int8", "uint8")


def to_file(parameter: Parameter, array: Any) -> Any:
    import numpy

    if is_packed(parameter, array):
        nibbles = numpy.stack([array & 15, (array >> 4) & 15], -1).astype("int8")
        nibbles = nibbles.reshape(*array.shape[:-1], 2 * array.shape[-1])
        if parameter.type == "e2m1":
            return numpy.array(E2M1_VALUES, "float32")[nibbles]
        return (nibbles ^ 8) - 8 if parameter.type == "i4" else nibbles
    return array.reshape(1) if array.ndim == 0 else array


def from_file(parameter: Parameter, view: Any, result: Any) -> Any:
    import numpy

    if is_packed(parameter, view):
        if parameter.type == "e2m1":
            result = numpy.searchsorted(E2M1_VALUES[:8], abs(result)) + 8 * numpy.signbit(result)
        nibbles = result.astype("uint8") & 15
        result = nibbles[..., ::2] | nibbles[..., 1::2] << 4
    return result.reshape(view.shape)


def require_safe_writes(signature: Signature, views: Mapping[str, Any]) -> None:
    import numpy

    for p in signature.tensors:
        if p.kind == "in":
            continue
        holds_floats = p.type[0] in "bfe" and p.type != "bool" and not is_packed(p, views[p.name])
        if holds_floats and views[p.name].dtype.kind in "biu":
            raise RuntimeError(f"{signature}: '{p.name}' holds {views[p.name].dtype}, not floats")
        if not views[p.name].flags.writeable:
            raise RuntimeError(f"{signature}: '{p.name}' is written, but its array is read-only")
        for other in signature.tensors:
            if other is not p and numpy.shares_memory(views[p.name], views[other.name]):
                raise RuntimeError(
                    f"{signature}: '{p.name}' is written and overlaps '{other.name}'"
                )


def interpret(
    program: Sequence[str | Path],
    signature: Signature,
    values: dict[str, Any],
    framework: Framework,
    folder: str,
) -> None:
    """Adds the missing outputs to `values`, and writes into the arrays there.

    `program` is a file and any options of `kiln run`. The arrays pass through files in `folder`.
    """
    import numpy

    sizes = signature.find_sizes(values)
    given = [values[p.name] for p in signature.tensors if values[p.name] is not None]
    for p in signature.outputs:
        if values[p.name] is None:
            values[p.name] = framework.zeros_on_host(given, signature.shape_of(p, sizes), p.type)
    views = {p.name: framework.to_numpy(values[p.name]) for p in signature.tensors}
    require_safe_writes(signature, views)

    words = [f"{name}={size}" for name, size in sizes.items()]
    for p in signature.parameters:
        value = values[p.name]
        if p.is_tensor:
            numpy.save(f"{folder}/{p.name}.npy", to_file(p, framework.values_of(value)))
            value = f"{folder}/{p.name}.npy"
        elif p.type in ("f32", "f64", "bool"):
            value = bool(value) if p.type == "bool" else float(value)
        words.append(f"{p.name}={value}")
    done = run_kiln("run", *program, signature.name, *words, "--on", "cpu", "-q", "-o", folder)
    print(done.stdout, end="")
    file = rf"{re.escape(folder)}/\w+\.npy"
    messages = re.sub(rf" \({file}\)| from '{file}'", "", done.stderr.strip())
    if done.returncode != 0:
        raise RuntimeError(messages)
    for message in re.findall(r"^kiln: warning: (.*)", messages, re.MULTILINE):
        warnings.warn(f"{signature}: {message}", RuntimeWarning, stacklevel=2)
    for p in signature.tensors:
        if p.kind != "in":
            result = from_file(p, views[p.name], numpy.load(f"{folder}/{p.name}.npy"))
            framework.assign(values[p.name], result)
