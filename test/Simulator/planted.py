# The compiler's own matmuls are sound, and each fault planted in their PTX is reported.
# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: for target in sm_80 sm_90a sm_100a sm_120; do \
# RUN:   kiln build %S/Inputs/planted.kiln -o . --target $target && \
# RUN:   kiln build %S/Inputs/planted.kiln -o . --target $target --emit ptx && \
# RUN:   KILN_SIM_DEVICE=$target KILN_SIM_SMS=1 KILN_SIM_PTX=edited.ptx %python %s $target \
# RUN:   || exit 1; done

import re
import sys
from pathlib import Path

import numpy as np
from c_library import CLibrary
from data import encode, small_integers
from driver import Driver

M, N, K = 512, 256, 1024
RACE, DEADLOCK = "shared-memory race", "deadlock in kernel"
LANES = "no bar.warp.sync orders"
ANY = "race|deadlock|arrivals|exit|not initialized"
UNFENCED_REFILL = r"missing proxy fence: an asynchronous write[\s\S]* and the read by"
WARP_BARRIER, PROXY_FENCE = r"bar\.warp\.sync", r"fence\.proxy\.async"
RELEASE = r"(?<!cp\.async\.)mbarrier\.arrive(?!\.expect_tx)"


def drop(opcode):
    return rf"(@!?%\w+\s+)?\b(?:{opcode})[^;]*;", ""


def drop_before(opcode, before, past="fence|mapa"):
    """Those that no use of shared memory but `past` parts from the instruction `before`."""
    between = rf"(?:(?:{past})\.[\w.:]*+|(?!\.shared)[\s\S])*?"
    return rf"{opcode}[^;]*;(?={between}{before})", ""


# Each fault is an entry, a pattern with its replacement, and what the report says.
NO_WAIT = r"mbarrier\.try_wait\S*\s+(\S+),[^;]*;", r"setp.eq.u32 \1, 0, 0;"
INIT = r"(mbarrier\.init\S*\s+\[[^;]*\],)\s*(\S+);"
# The loads that copy a row's ragged end stand between this barrier and the TMA store.
BEFORE_STORE = drop_before(WARP_BARRIER, "elect", past="fence|mapa|ld")
WITH_BARRIERS = [
    ("single", NO_WAIT, ANY),
    ("single", (INIT, r"{ .reg .b32 more; add.s32 more, \2, 1; \1 more; }"), DEADLOCK),
    ("single", drop(RELEASE), DEADLOCK),
    ("single", drop(r"bar(rier)?\.sync"), ANY),
    ("single", drop(PROXY_FENCE), "missing proxy fence"),
    ("single", drop(r"cp\.async\.bulk\.wait_group"), ANY),
    ("single", drop_before(WARP_BARRIER, r"st\.shared"), LANES),
    ("single", BEFORE_STORE, LANES),
    ("narrow", drop_before(WARP_BARRIER, "stmatrix"), LANES),
    ("narrow", BEFORE_STORE, LANES),
]
FAULTS = {
    "sm_80": [
        ("single", drop(r"cp\.async\.wait_group"), RACE),
        ("single", drop(r"cp\.async\.commit_group"), RACE),
        ("single", (r"(cp\.async\.wait_group)\s+\d+", r"\1 7"), RACE),
        ("single", drop(r"bar(rier)?\.sync"), RACE),
        ("single", drop_before(WARP_BARRIER, r"st\.shared"), LANES),
        ("single", drop_before(WARP_BARRIER, r"ld\.shared"), LANES),
    ],
    "sm_90a": [
        *WITH_BARRIERS,
        ("single", drop(r"wgmma\.wait_group"), f"{RACE}|is pending"),
        ("single", (r"(wgmma\.wait_group\S*)\s+\d+", r"\1 2"), f"{RACE}|is pending"),
        ("single", drop(r"wgmma\.commit_group"), f"{RACE}|is pending"),
        ("single", drop(r"wgmma\.fence"), "wgmma.fence"),
        ("paired", drop(r"barrier\.cluster"), ANY),
        ("paired", (INIT, r"\1 1;"), ANY),
        ("widened", drop_before(PROXY_FENCE, RELEASE), UNFENCED_REFILL),
    ],
    "sm_100a": [
        ("single", drop(r"tcgen05\.commit"), DEADLOCK),
        ("widened", drop(r"tcgen05\.wait::st"), "no tcgen05.wait::st"),
        ("single", drop(r"tcgen05\.wait::ld"), "no tcgen05.wait::ld"),
        ("single", drop(r"tcgen05\.fence::before"), "no tcgen05.fence::before_thread_sync"),
        ("single", drop(r"tcgen05\.fence::after"), "no tcgen05.fence::after_thread_sync"),
        ("single", drop(r"tcgen05\.dealloc"), "without freeing its tensor memory"),
    ],
    "sm_120": [
        *WITH_BARRIERS,
        ("single", drop_before(WARP_BARRIER, RELEASE), LANES),
        ("single", drop_before(PROXY_FENCE, RELEASE), f"{UNFENCED_REFILL}.*ldmatrix"),
    ],
}


driver, library = Driver(), CLibrary("libplanted.so")
a, b = small_integers(M * K, 1).reshape(M, K), small_integers(N * K, 2).reshape(N, K)


def run(entry, ptx):
    """Returns the report, or None if the product came out right."""
    Path("edited.ptx").write_text(ptx)
    driver.restart()
    result = np.zeros((M, N), np.float16 if entry == "narrow" else np.float32)
    arrays = [encode(a, "bf16"), encode(b, "bf16"), result]
    buffers = [driver.buffer(array) for array in arrays]
    library.prepare()
    library.launch(entry, *(buffer.address for buffer in buffers), M, N, K)
    if driver.status("cuCtxSynchronize") != "SUCCESS":
        return driver.report()
    assert np.array_equal(buffers[2].read(), a.astype(np.float32) @ b.T.astype(np.float32))
    return None


sound, faults = Path(f"planted.{sys.argv[1]}.ptx").read_text(), FAULTS[sys.argv[1]]
for entry in sorted({entry for entry, _, _ in faults}):
    assert run(entry, sound) is None
for entry, (pattern, replacement), expected in faults:
    edited, count = re.subn(pattern, replacement, sound)
    assert count > 0, f"the PTX has nothing like {pattern}"
    report = run(entry, edited) or "nothing"
    assert re.search(expected, report), f"{pattern}: expected {expected}, got {report}"
    assert re.search(r"block \(\d+,0,0\), warps? \d.* at \S*planted\.kiln:\d+", report), report
