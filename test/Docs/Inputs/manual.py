"""Reads the manual's pages, and runs their commands in folders that stand for the checkout."""

import os
import re
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
FENCED = re.compile(r"^ *(```+|~~~+) *(\S*)[^\n]*\n(.*?)^ *\1", re.M | re.S)


def pages():
    return sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def blocks(page):
    """The language and the text of each fenced block, with continued lines joined."""
    return [
        (found[2], found[3].replace("\\\n", " ")) for found in FENCED.finditer(page.read_text())
    ]


def prose(page):
    return FENCED.sub("", page.read_text())


def make_checkout(folder, build):
    """Its utils/build does nothing, since the build must not change under the other tests."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "utils").mkdir(parents=True)
    (folder / "utils/build").symlink_to(shutil.which("true"))
    (folder / "build").symlink_to(build)
    linked = ".ci CMakeLists.txt docs include lib pyproject.toml targets test"
    for path in [*(ROOT / name for name in linked.split()), *ROOT.glob("utils/*")]:
        if path != ROOT / "utils/build":
            (folder / path.relative_to(ROOT)).symlink_to(path)
    return folder


def run(command, folder):
    """Gives a complaint if the command fails."""
    result = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", command],
        cwd=folder,
        env=os.environ | {"PWD": str(folder)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    return [f"{command}\n{result.stdout[-4000:]}"] if result.returncode else []
