"""Diagnostics are in colour on a terminal, and nowhere else."""

# RUN: %python %s %t.kiln

import os
import pty
import subprocess
import sys
from pathlib import Path

ESCAPE = b"\x1b["
Path(sys.argv[1]).write_text("A = B\n")


def said(words, is_terminal, **environment):
    ours, theirs = pty.openpty() if is_terminal else os.pipe()
    environment |= {"TERM": "xterm", "PATH": os.environ["PATH"]}
    assert subprocess.run(["kiln", *words], stderr=theirs, env=environment).returncode != 0
    text = os.read(ours, 4096)
    assert b"error: " in text
    return text


for words in ["run", sys.argv[1]], ["no-such-command"]:
    assert ESCAPE in said(words, True)
    assert ESCAPE not in said(words, True, NO_COLOR="1")
    assert ESCAPE not in said(words, False)
