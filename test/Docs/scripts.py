# Covers the commands that the manual shows outside `console` blocks: each line of an `sh` block,
# and each script, `cmake`, `pip` or `cargo` command in its text. Every one must have a row below.
#
# RUN: env CUDA_INCLUDE=%cuda_include KILN_BUILD_DIR=%build %python %s %t \
# RUN:   %if long && static-tools %{ long %} %if gpu %{ gpu %}

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import manual


@dataclass
class Cover:
    """Command lines, in which `{}` is the manual's own. The last that applies is run."""

    usual: str = ""
    long: str = ""
    gpu: str = ""
    # A test or a script that runs it, and the words with which that does.
    by: tuple[str, str] | None = None


MOCKED = "PYTHONPATH=build/python python test/Docs/Inputs/without_torch.py {}"
ARM = "test/Runtime/arm.test"
TRAINED = "test/Kernels/trained-model.py"
ARCHIVE = "test/Install/archive.test"

COVERS = {
    # Working on Kiln.
    ".ci/run": Cover("bash -n {}"),
    "utils/build": Cover(by=("utils/test", '"$root/utils/build"')),
    "utils/test": Cover("{} --help", by=(".ci/run", "utils/test")),
    "utils/lint": Cover("{} --help", by=(".ci/run", "utils/lint")),
    "utils/list-builtins": Cover("{} --check"),
    "utils/list-kernels": Cover("{} --check"),
    "utils/demo": Cover("{} | grep 'The matmul is verified'"),
    "utils/package": Cover("{} --help", long="{}; ls dist/*.tar.gz dist/*.whl"),
    # That test may be running beside this one.
    "build/bin/kiln-lit -v test/Target/names.test": Cover("{} --show-tests | grep names.test"),
    "utils/arm/simulator": Cover("{} --help", by=(ARM, "utils/arm/simulator")),
    "build/bin/kiln-lit -Darm=1 test/Runtime/entries.c": Cover(by=(ARM, "-Darm=1")),
    # Installing.
    "cmake --install build --prefix PREFIX": Cover(long="{}", by=(ARCHIVE, "cpack --config")),
    "cmake -S docs/examples/cmake -B example -DCMAKE_PREFIX_PATH=PREFIX": Cover(
        long="CMAKE_INCLUDE_PATH=$CUDA_INCLUDE {} -DCMAKE_PREFIX_PATH=$PWD/PREFIX",
        by=(ARCHIVE, "-S examples/cmake -B example -DCMAKE_PREFIX_PATH="),
    ),
    "cmake --build example && example/add_scalar && example/matmul": Cover(
        long="{}", by=(ARCHIVE, "example/add_scalar && example/matmul")
    ),
    "pip install kiln_compiler-*.whl": Cover(by=("test/Install/wheel.test", "kiln_compiler-*.whl")),
    "pip install git+file:///path/to/kiln": Cover(by=("test/Install/git.test", "git+file://")),
    "cargo run": Cover(by=("test/Install/rust.test", "cargo run")),
    # The decoder.
    'python docs/examples/decoder/generate.py FOLDER "The capital of France is" 4': Cover(
        by=(TRAINED, 'generate.py model "The capital of France is" 4')
    ),
    "cmake -S docs/examples/decoder -B decoder -DCMAKE_PREFIX_PATH=PREFIX -DMODEL=FOLDER": Cover(
        by=(TRAINED, "-S %examples/decoder -B decoder -DCMAKE_PREFIX_PATH=")
    ),
    "cmake --build decoder && decoder/generate 4 504 3575 282 4649 314": Cover(
        by=(TRAINED, "decoder/generate 4 504 3575 282 4649 314")
    ),
    # The simulator.
    "LD_LIBRARY_PATH=build/lib/sim KILN_SIM_DEVICE=sm_120 ./program": Cover(
        'cc test/Simulator/Inputs/client.c -I"$CUDA_INCLUDE" -Iinclude -Lbuild/lib/sim -lcuda'
        " -lpthread -o program; {} | grep 'sm_120 is 12.0'"
    ),
    "utils/calibrate": Cover(
        "{} --help", gpu="{}", by=("test/Simulator/hardware.test", "calibrate.py")
    ),
    "utils/bench/simulator": Cover("{} sm_90a", long="{}"),
    # Fuzzing.
    "utils/fuzz/programs.py": Cover(by=("test/Execution/generated.test", "programs.py")),
    "utils/fuzz/programs.py --count 2000 --jobs 8": Cover(
        "{} --count 1", by=("test/Execution/generated-long.test", "--first 30 --count 1970")
    ),
    "utils/fuzz/programs.py --count 500 --jobs 8 --kinds loops": Cover("{} --count 1"),
    "utils/fuzz/programs.py --count 300 --on gpu": Cover(
        "LD_LIBRARY_PATH=$PWD/build/lib/sim {} --count 1", gpu="{} --jobs 8"
    ),
    "utils/fuzz/programs.py --first 17 --count 1 --show": Cover("{} | grep '# Seed 17'"),
    "utils/fuzz/run source 600": Cover("bash -n {}", long="utils/fuzz/run source 10"),
    "utils/fuzz/run tensors 600": Cover("bash -n {}", long="utils/fuzz/run tensors 10"),
    # The soak.
    "utils/soak/soak.py --count 500 --keep failures": Cover(
        "{} --show | grep 'Seed 499'", gpu="{}", by=("test/Execution/soak.test", "soak.py")
    ),
    "utils/soak/soak.py --count 40 --without-fence": Cover("{} --show | grep 'Seed 39'", gpu="{}"),
    "utils/qualify -o kiln-report.json": Cover(
        "{} --help", by=("test/Tools/qualify.test", "utils/qualify")
    ),
    # Benchmarks. A busy machine may miss a budget, which is no fault of the script.
    "utils/bench/compile_time.py": Cover(
        "{} --help", long="({} --runs 1 || true) | grep -E 'over budget|every budget is met'"
    ),
    "utils/bench/host-time": Cover(
        "bash -n {}", gpu="{}", by=("test/Runtime/benchmark.test", "host-time.c")
    ),
    "utils/bench/python-call": Cover(MOCKED, gpu="PYTHONPATH=build/python {}"),
    "utils/bench/costs.py": Cover(f"{MOCKED} --help", gpu="{}"),
    "utils/bench/tilings.py": Cover(f"{MOCKED} --help", gpu="{} matmul=2"),
    "utils/bench/sizes.py": Cover(f"{MOCKED} --help", gpu="{} --count 2"),
    "utils/bench/sizes.py matmul=200 thin fp8=60 gated=40 decode=30 norms=50 attention=30"
    " --seed 6174 --rounds 5": Cover(f"{MOCKED} --help", gpu="{}"),
    "utils/bench/sizes_chart.py": Cover(
        f"{MOCKED} --help", gpu="{} build/bench/sizes.json bench/sizes.svg"
    ),
    "utils/bench/decoder.py": Cover(f"{MOCKED} --help", gpu="{} --models qwen3-1.7b"),
    "utils/bench/decoder_logits.py": Cover(f"{MOCKED} --help", gpu="{}"),
    "utils/bench/matmul.py": Cover(f"{MOCKED} --help", gpu="{}"),
    "utils/bench/table.py": Cover(f"{MOCKED} --list", gpu="{} -o bench"),
    "utils/bench/table.py '^bf16' int4 --skip Triton": Cover(f"{MOCKED} --list", gpu="{} -o bench"),
    "utils/bench/table.py 1024x1024 --also 'BN=128 BK=128'": Cover(
        f"{MOCKED} --list", gpu="{} -o bench"
    ),
    "utils/bench/table.py --suite general --brief": Cover(
        f"{MOCKED} --list | grep mla_decode", gpu="{} -o bench"
    ),
    "utils/bench/table.py --suite mended --beside old=build/bin/kiln": Cover(
        f"{MOCKED} --list | grep -c . | grep -x 80", gpu="{} -o bench"
    ),
    "utils/bench/table.py --suite fresh": Cover(
        f"{MOCKED} --list | grep -c . | grep -x 10", gpu="{} -o bench"
    ),
    "utils/bench/chart.py": Cover(f"{MOCKED} --help", gpu="{} bench/table.json bench/again.svg"),
}


def is_command(words):
    program = manual.ROOT / words[0]
    if words[0] in ("cargo", "cmake", "pip"):
        return len(words) > 1
    return (
        words[0].startswith((".ci/", "utils/"))
        and program.is_file()
        and os.access(program, os.X_OK)
    )


def shown_in(page):
    for language, text in manual.blocks(page):
        if language == "sh":
            lines = (re.sub(r"(^|\s)#.*", "", line).split() for line in text.splitlines())
            yield from (" ".join(words) for words in lines if words)
    for span in re.findall(r"`([^`]+)`", manual.prose(page)):
        # A synopsis counts as the command without its optional parts.
        if (words := span.split(" [")[0].split()) and is_command(words):
            yield " ".join(words)


scratch, *features = sys.argv[1:]
shown = {command: page.name for page in manual.pages() for command in shown_in(page)}
failures = [f"{shown[each]}: no row covers this: {each}" for each in shown.keys() - COVERS]
failures += [f"the manual does not show this: {each}" for each in COVERS.keys() - shown]

os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
folder = manual.make_checkout(Path(scratch), os.environ["KILN_BUILD_DIR"])
for command, cover in COVERS.items():
    if cover.by and cover.by[1] not in (manual.ROOT / cover.by[0]).read_text():
        failures.append(f"{cover.by[0]} does not run this: {command}")
    if lines := [line for when in ("usual", *features) if (line := getattr(cover, when))]:
        failures += manual.run(lines[-1].replace("{}", command), folder)

assert not failures, "\n".join(failures)
