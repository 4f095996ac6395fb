"""Builds a library for this machine's GPU, and calls its entries on PyTorch's tensors."""

import subprocess
import tempfile
from pathlib import Path

import torch
from c_library import CLibrary


class Library:
    def __init__(self, source, *options):
        target = ".".join(map(str, torch.cuda.get_device_capability()))
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "ops.kiln").write_text(source)
            command = ["kiln", "build", "ops.kiln", "-o", ".", "--target", target, *options]
            subprocess.run(command, cwd=folder, check=True)
            subprocess.run([*command, "--emit", "ptx"], cwd=folder, check=True)
            self.ptx = next(Path(folder).glob("*.ptx")).read_text()
            self.code = CLibrary(f"{folder}/libops.so")

    def launch(self, entry, *arguments):
        """Python's integers are the sizes."""
        if not self.code.context:
            self.code.prepare()
        room = self.code.workspace_bytes(entry, *(n for n in arguments if isinstance(n, int)))
        workspace = torch.empty(room, dtype=torch.uint8, device="cuda")
        words = (each.data_ptr() if torch.is_tensor(each) else each for each in arguments)
        self.code.launch(entry, *words, workspace=workspace.data_ptr(), workspace_bytes=room)
