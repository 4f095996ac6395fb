"""Looks inside a kernel, by running it in the interpreter on arrays in the host's memory."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kiln.entry import Kernel
from kiln.frameworks import framework_of
from kiln.interpreter import interpret


def _run(
    kernel: Kernel,
    positional: tuple[Any, ...],
    named: dict[str, Any],
    options: Sequence[str],
    folder: str,
) -> Mapping[str, Any]:
    if not isinstance(kernel, Kernel):
        raise TypeError(f"expected a @kiln.kernel or a library's entry, not {kernel!r}")
    signature = kernel.signature
    values = signature.bind(positional, named)
    given = [array for p in signature.tensors if (array := values[p.name]) is not None]
    framework = framework_of(signature, given)
    if any(framework.device_of(array) is not None for array in given):
        raise TypeError(f"{signature} runs in the interpreter here; copy its arrays to the CPU")
    source, *defines = kernel.source_words()
    if not all(word.startswith("-D") for word in defines):
        raise TypeError(f"'{signature.name}' was compiled with other files; compile its own alone")
    framework.require_writable(signature, values)
    interpret([source, *defines, *options], signature, values, framework, folder)
    return values


def variables(kernel: Kernel, names: str, /, *positional: Any, **named: Any) -> dict[str, Any]:
    """Calls the kernel, and gives all the values that some variables take, as NumPy arrays.

    `names` has commas between the names. Each assignment gets an array, such as "acc.7" for the
    one on line 7. It has a dimension for the steps of each loop around it, and the value's own
    axes span their whole ranges. A scratch tensor is given under its name.
    """
    import numpy

    with tempfile.TemporaryDirectory(prefix="kiln-") as folder:
        parameters = _run(kernel, positional, named, ["--save", names], folder)
        files = sorted(Path(folder).glob("*.npy"))
        return {file.stem: numpy.load(file) for file in files if file.stem not in parameters}


def find_nan(kernel: Kernel, /, *positional: Any, **named: Any) -> None:
    """Calls the kernel. If it stores a NaN, raises RuntimeError with the line where that arose."""
    with tempfile.TemporaryDirectory(prefix="kiln-") as folder:
        _run(kernel, positional, named, ["--find-nan"], folder)
