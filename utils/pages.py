"""The command line of a script that writes a page of the manual."""

import argparse
import sys
from pathlib import Path


def publish(page: Path, text: str, description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--check", action="store_true", help="only fail if the page is outdated")
    if not parser.parse_args().check:
        page.write_text(text, encoding="utf-8")
    elif page.read_text(encoding="utf-8") != text:
        sys.exit(f"docs/{page.name} is outdated; run utils/{Path(sys.argv[0]).name}")
