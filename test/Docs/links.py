# Every relative link in the manual leads somewhere.
#
# RUN: %python %s

import re

import manual

broken = []
for page in manual.pages():
    for link in re.findall(r"\]\(([^)#]+)", re.sub(r"`[^`]*`", "", manual.prose(page))):
        if "://" not in link and not (page.parent / link).exists():
            broken.append(f"{page.name}: {link}")
assert not broken, broken
