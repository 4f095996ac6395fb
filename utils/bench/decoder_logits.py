#!/usr/bin/env python3
"""Holds the decoder's logits against `transformers`, on a random Qwen3-1.7B that it wrote.

It fails if they are further from the float32 model's than those of the bf16 model are.
"""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from decoder import BUILDS, build
from decoder_model import MODELS, Sequences, Weights
from harness import EXAMPLES, Library, add_kiln_option
from transformers import (  # type: ignore[import-not-found, unused-ignore]
    Qwen3Config,
    Qwen3ForCausalLM,
)

sys.path.append(str(EXAMPLES / "decoder"))
from checkpoint import Checkpoint  # type: ignore[import-not-found, unused-ignore]

MODEL = "qwen3-1.7b"
SHAPE = MODELS[MODEL]
PROMPT, STEPS = 300, 8


def make_model() -> Qwen3ForCausalLM:
    config = Qwen3Config(
        vocab_size=SHAPE.vocabulary,
        hidden_size=SHAPE.width,
        intermediate_size=SHAPE.inner,
        num_hidden_layers=SHAPE.layers,
        num_attention_heads=SHAPE.heads,
        num_key_value_heads=SHAPE.key_heads,
        head_dim=SHAPE.d,
        rope_parameters={"rope_type": "default", "rope_theta": SHAPE.theta},
        tie_word_embeddings=True,
    )
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = Qwen3ForCausalLM(config)
    # Gains of 1 would hide a norm that takes the wrong ones.
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.uniform_(0.5, 1.5)
        parameter.data = parameter.bfloat16()
    return model


def load(folder: Path) -> Weights:
    weights = {
        name: torch.from_numpy(values.view(np.int16)).cuda().view(torch.bfloat16)
        for name, values in Checkpoint(folder).weights()
    }
    return weights | {"w_head": weights["embeddings"]}


def run_kiln(
    weights: Weights, prefill: Library, decode: Library, ids: torch.Tensor
) -> torch.Tensor:
    """The logits after the prompt, and after each further token of `ids`."""
    sequence = Sequences(SHAPE, weights, 1, len(ids))
    sequence.prefill(prefill, ids[:PROMPT], ids.new_tensor([0, PROMPT]))
    logits = [sequence.logits.clone()]
    for token in ids[PROMPT:]:
        sequence.tokens[0] = token
        sequence.decode(decode)
        logits.append(sequence.logits.clone())
    return torch.cat(logits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_kiln_option(parser)
    parser.add_argument("--keep", type=Path, help="keep the libraries here, and reuse them")
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        folder = options.keep or Path(scratch)
        builds = {name: pool.submit(build, options.kiln, folder, MODEL, name) for name in BUILDS}
        model = make_model()
        model.save_pretrained(scratch)
        weights = load(Path(scratch))
        libraries = {name: Library(path.result()) for name, path in builds.items()}

    ids = torch.randint(SHAPE.vocabulary, (PROMPT + STEPS,), dtype=torch.int32, device="cuda")
    found = {"transformers in bf16": model(ids[None]).logits[0, PROMPT - 1 :]}
    exact = model.float()(ids[None]).logits[0, PROMPT - 1 :]
    for name in "fused", "single":
        found[f"Kiln, {name}"] = run_kiln(weights, libraries["prefill"], libraries[name], ids)
    errors = [float((logits - exact).norm() / exact.norm()) for logits in found.values()]
    for name, error in zip(found, errors, strict=True):
        print(f"{name}: {error:.2%} from the float32 logits")
    sys.exit(0 if all(error <= errors[0] for error in errors) else 1)


if __name__ == "__main__":
    main()
