"""The decoder and its Python example, on tiny random checkpoints, against NumPy."""

# RUN: rm -rf %t && env KILN_CACHE_DIR=%t/cache LD_LIBRARY_PATH=%sim KILN_SIM_DEVICE=sm_80 \
# RUN:   PYTHONPATH=%build/python:%root/test/Inputs:%examples/decoder %python %s cpu %t

import sys
from pathlib import Path

import numpy as np
import programs
from checkpoint import Checkpoint
from device import Array
from ml_dtypes import bfloat16
from model import PAGE, Model
from programs import close, rng, same
from references import KERNELS, philox, softmax
from tiny_model import KEY_HEADS, LAYERS, VOCABULARY, D, TinyModel

FOLDER = Path(sys.argv[2])
# Logits have a standard deviation of 1, and every activation is rounded to bf16.
ERROR = 0.06


def integers(*values, dtype=np.int32):
    return np.array(values, dtype)


def new_state(checkpoint):
    """Three sequences with three pages each, in a cache that is full of NaN."""
    return {
        "turns": checkpoint.turns(3 * PAGE),
        "cache": np.full((LAYERS, 2, 10, PAGE, KEY_HEADS, D), np.nan, bfloat16),
        "table": integers([7, 2, 5], [1, 8, 3], [4, 9, 6]),
        "lengths": integers(0, 0, 0),
        "seeds": integers(5, 6, 7, dtype=np.int64),
        "temperatures": np.array([0, 0, 1.5], np.float32),
        "logits": np.zeros((3, VOCABULARY), bfloat16),
        "tokens": integers(0, 0, 0),
    }


def drawn(logits, temperature, seed, step):
    best = np.argsort(-logits, kind="stable")[:32]
    number = (philox(seed, step)[0] + 0.5) / 2**32
    return best[(softmax(logits[best] / temperature).cumsum() < number).sum()]


def check_batch_on_the_simulator(tiny, model):
    """Chunks of unequal lengths with rows of padding, then steps that cross a page's end."""
    state = {name: Array(values) for name, values in new_state(model.checkpoint).items()}
    sequences = [[], [], []]

    def check():
        logits, tokens = state["logits"].get().astype(np.float64), state["tokens"].get()
        same(state["lengths"].get(), [len(each) for each in sequences])
        close(logits, [tiny.logits(each) for each in sequences], ERROR)
        same(tokens, [*logits[:2].argmax(1), drawn(logits[2], 1.5, 7, len(sequences[2]))])
        return tokens

    for starts in [0, 20, 21, 30], [0, 11, 16, 17]:
        ids = rng.integers(0, VOCABULARY, starts[-1] + 2, np.int32)
        model.ops.prefill(**model.weights, **state, ids=Array(ids), starts=Array(integers(*starts)))
        for b, sequence in enumerate(sequences):
            sequence += list(ids[starts[b] : starts[b + 1]])
        tokens = check()
    for _ in range(2):
        model.ops.decode(**model.weights, **state)
        for sequence, token in zip(sequences, tokens, strict=True):
            sequence.append(token)
        tokens = check()
    assert np.isnan(state["cache"].get()[:, :, 0]).all(), "a page of no sequence was written"


def interpret(entry, constants, **arguments):
    defines = [f"-D{name}={value}" for name, value in constants.items()]
    tensors = {
        name: values.astype(np.float32) if values.dtype == bfloat16 else values
        for name, values in arguments.items()
    }
    return programs.run(KERNELS / "decoder.kiln", entry, *defines, **tensors)


def check_greedy_llama(tiny, checkpoint):
    """The last sequence has no room for its last token, which must overwrite nothing."""
    state, ids = new_state(checkpoint), rng.integers(0, VOCABULARY, 90, np.int32)
    del state["seeds"], state["temperatures"]
    state |= dict(checkpoint.weights()) | {"ids": ids, "starts": integers(0, 40, 41, 90)}
    found = interpret("prefill", checkpoint.constants | {"GREEDY": True}, **state)
    close(found["logits"][:2], [tiny.logits(ids[:40]), tiny.logits(ids[40:41])], ERROR)
    same(found["tokens"][:2], found["logits"][:2].argmax(1))
    assert np.isnan(found["cache"][:, :, 0]).all()


qwen, llama = TinyModel("qwen3"), TinyModel("llama")
check_greedy_llama(llama, Checkpoint(llama.save(FOLDER / "llama")))
example = Model(qwen.save(FOLDER / "qwen"))
check_batch_on_the_simulator(qwen, example)
generated = list(example.generate([3, 1, 4, 1, 5], 3))
assert len(generated) == 3
qwen.check_greedy([3, 1, 4, 1, 5], generated)
