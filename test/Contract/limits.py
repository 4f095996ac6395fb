# The gate of limits on a built library, whose files are then damaged in turn.
#
# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: kiln build %examples/rows.kiln -o good --target sm_80,sm_90a,sm_120
# RUN: env KILN_FATBINARY=%S/../Inputs/uncompressed \
# RUN:   kiln build %examples/rows.kiln -o plain --target sm_80,sm_90a,sm_120
# RUN: %python %s %sim

import json
import os
import random
import re
import subprocess
import sys
from pathlib import Path

MANIFEST = Path("good/rows.json").read_text()
FATBIN = Path("good/rows.fatbin").read_bytes()
UNCOMPRESSED = Path("plain/rows.fatbin").read_bytes()


def check(edit=None, *options, fatbin=FATBIN, status=1, on="cpu", **environment):
    manifest = json.loads(MANIFEST)
    if edit:
        edit(manifest)
    Path("rows.json").write_text(json.dumps(manifest))
    Path("rows.fatbin").write_bytes(fatbin)
    command = ["kiln", "check", "rows.json", "--on", on, *options]
    done = subprocess.run(command, capture_output=True, env=os.environ | environment)
    text = (done.stdout + done.stderr).decode(errors="replace")
    assert done.returncode in ((0, 1) if status is None else (status,)), text
    return text


def setting(part, key, value, target=0):
    return lambda manifest: manifest["targets"][target]["kernels"][0][part].update({key: value})


assert "3 passed, 0 failed, 0 not run; 2 of 2 controls caught; only limits" in check(status=0)

# It passed, so Kiln's reading of the cubins equals the manifest. So does NVIDIA's.
usage = subprocess.check_output(["cuobjdump", "-res-usage", "good/rows.fatbin"], text=True)
dumped = re.findall(r"Function (\w+):\s+REG:(\d+) STACK:(\d+)", usage)
assert sorted(dumped) == sorted(
    (kernel["name"], str(kernel["resources"]["registers"]), str(kernel["resources"]["stack"]))
    for target in json.loads(MANIFEST)["targets"]
    for kernel in target["kernels"]
)

for edit, complaint in [
    (setting("launch", "threads", 1056), "over its launch bound"),
    (setting("launch", "dynamic_shared", 101377, target=2), "over the target's (101376)"),
    (setting("launch", "cluster", 2), "2 blocks in a cluster, over the target's (1)"),
    (setting("resources", "registers", 1), "in the cubin, but 1 in the manifest"),
    (setting("resources", "stack", 8), "0 bytes of stack in the cubin"),
    (setting("resources", "static_shared", 8), "0 bytes of static shared memory in the cubin"),
    (setting("launch", "threads", -1), "an impossible count"),
    (lambda m: m["targets"][1]["kernels"].pop(), "in the cubin, but not in the manifest"),
    (lambda m: m["targets"][1]["kernels"][0].update(name="x"), "x is in the manifest, but not"),
    (lambda m: m["targets"].pop(), "sm_120f: the manifest does not list this cubin"),
    (lambda m: m["targets"][0].update(ptx_target="sm_86"), "no cubin for sm_86"),
    (lambda m: m["targets"][0].update(name="sm_new"), "NOT RUN  limits        rows on sm_new"),
    (lambda m: m.update(version=2), "has version 2"),
    (lambda m: m.pop("targets"), "no manifest from kiln build"),
]:
    assert complaint in check(edit), complaint

check(setting("launch", "dynamic_shared", 101376, target=2), status=0)
spilling = setting("resources", "spill_stores", 16)
assert "spills: 16 bytes" in check(spilling, "--max-spill", "16", status=0)
assert "over --max-spill (15)" in check(spilling, "--max-spill", "15")
assert "has changed" in check(lambda m: m["targets"][0].update(document_hash="0"), status=0)

assert "not a fatbin" in check(fatbin=b"")
assert "cut short" in check(fatbin=FATBIN[:-1])
check(fatbin=UNCOMPRESSED, status=0)
generator = random.Random(1)
first = UNCOMPRESSED.index(b"\x7fELF")
sections = first + int.from_bytes(UNCOMPRESSED[first + 40 : first + 48], "little")
parts = [(UNCOMPRESSED, 0, first + 64), (UNCOMPRESSED, sections, 2048), (FATBIN, 0, 2048)]
for fatbin, start, length in parts * 10:
    damaged = bytearray(fatbin)
    for _ in range(8):
        damaged[start + generator.randrange(length)] = generator.randrange(256)
    check(fatbin=bytes(damaged), status=None)

# A smaller baseline: growth is reported, and is no failure.
old = json.loads(MANIFEST)
kernel = old["targets"][0]["kernels"][0]
registers = kernel["resources"]["registers"]
kernel["resources"]["registers"] -= 3
old["targets"][0]["kernels"][1]["resources"]["registers"] += 3
gone = old["targets"][1]["kernels"][0]
new, gone["name"] = gone["name"], "older"
Path("old.json").write_text(json.dumps(old))
baseline = json.loads(check(None, "--baseline", "old.json", "--json", status=0))["baseline"]
assert baseline["growth"] == [
    {
        "architecture": "sm_80",
        "kernel": kernel["name"],
        "resource": "registers",
        "before": registers - 3,
        "after": registers,
    }
]
assert baseline["changes"] == [f"{new} on sm_90a is new", "older on sm_90a is gone"]
assert "nothing grew" in check(None, "--baseline", "good/rows.json", status=0)
Path("deep.json").write_text("[" * 100000)
assert "nested too deeply" in check(None, "--baseline", "deep.json")

# The simulated driver stands in for a GPU's, and is named as what it is.
live = {"on": "gpu", "LD_LIBRARY_PATH": sys.argv[1]}
assert "the driver agrees on the 5 kernels for sm_90a" in check(status=0, **live)
assert "rows on sim:sm_90a: cuFuncGetAttribute failed" in check(
    KILN_SIM_FAIL="cuFuncGetAttribute:2", **live
)
assert "no cubin for this GPU" in check(KILN_SIM_DEVICE="sm_100", **live)
