# Every relative link in the manual leads to a file, and to a heading if it names one.
#
# RUN: %python %s

import re

import manual


def anchors(page):
    headings = re.findall(r"^#+ (.*)", manual.prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


broken = []
for page in manual.pages():
    for link in re.findall(r"\]\(([^)]+)", re.sub(r"`[^`]*`", "", manual.prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if "://" not in link and not (
            target.exists() and (not anchor or anchor in anchors(target))
        ):
            broken.append(f"{page.name}: {link}")
assert not broken, broken
