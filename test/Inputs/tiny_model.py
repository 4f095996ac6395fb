"""Tiny random checkpoints in Hugging Face's format, and what they compute, in NumPy."""

import json

import numpy as np
from ml_dtypes import bfloat16
from references import silu, softmax
from safetensors.numpy import save_file

WIDTH, INNER, HEADS, KEY_HEADS, D, LAYERS, VOCABULARY = 96, 160, 6, 2, 32, 2, 200
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}


class TinyModel:
    """Qwen3 with tied embeddings, or Llama with its own head and a scaled rotation."""

    def __init__(self, family):
        rng, self.is_qwen = np.random.default_rng(1), family == "qwen3"
        self.config = {
            "model_type": family,
            "hidden_size": WIDTH,
            "intermediate_size": INNER,
            "num_attention_heads": HEADS,
            "num_key_value_heads": KEY_HEADS,
            "head_dim": D,
            "num_hidden_layers": LAYERS,
            "vocab_size": VOCABULARY,
            "rms_norm_eps": 1e-5,
            "rope_theta": 500.0,
            "rope_scaling": None,
            "tie_word_embeddings": self.is_qwen,
        }
        shapes = {"model.embed_tokens": (VOCABULARY, WIDTH), "model.norm": (WIDTH,)}
        layer = {"input_layernorm": (WIDTH,), "post_attention_layernorm": (WIDTH,)}
        layer |= {f"self_attn.{name}_proj": (KEY_HEADS * D, WIDTH) for name in "kv"}
        layer |= {"self_attn.q_proj": (HEADS * D, WIDTH), "self_attn.o_proj": (WIDTH, HEADS * D)}
        layer |= {f"mlp.{name}_proj": (INNER, WIDTH) for name in ("gate", "up")}
        layer |= {"mlp.down_proj": (WIDTH, INNER)}
        if self.is_qwen:
            layer |= {f"self_attn.{name}_norm": (D,) for name in "qk"}
        else:
            shapes["lm_head"] = VOCABULARY, WIDTH
            self.config["rope_scaling"] = LLAMA3 | {"original_max_position_embeddings": 64}
        for number in range(LAYERS):
            shapes |= {f"model.layers.{number}.{name}": shape for name, shape in layer.items()}
        self.tensors = {
            f"{name}.weight": (
                rng.normal(0, shape[1] ** -0.5, shape)
                if shape[1:]
                else rng.uniform(0.5, 1.5, shape)
            ).astype(bfloat16)
            for name, shape in shapes.items()
        }

    def save(self, folder):
        """Writes two shards."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "config.json").write_text(json.dumps(self.config))
        for part in 0, 1:
            tensors = dict(list(self.tensors.items())[part::2])
            save_file(tensors, folder / f"model-0000{part + 1}-of-00002.safetensors")
        return folder

    def weight(self, name):
        return self.tensors[f"{name}.weight"].astype(np.float64)

    def norm(self, x, name):
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + 1e-5) * self.weight(name)

    def rotate(self, x):
        rates = 500.0 ** -(np.arange(0, D, 2) / D)
        if not self.is_qwen:
            blend = np.clip((64 * rates / (2 * np.pi) - 1) / (4 - 1), 0, 1)
            rates = (1 - blend) * rates / 8 + blend * rates
        turns = np.exp(1j * np.outer(np.arange(len(x)), rates))[:, None]
        turned = (x[..., : D // 2] + 1j * x[..., D // 2 :]) * turns
        return np.concatenate([turned.real, turned.imag], -1)

    def attention(self, x, layer):
        prefix = f"model.layers.{layer}.self_attn."
        q, k, v = ((x @ self.weight(f"{prefix}{n}_proj").T).reshape(len(x), -1, D) for n in "qkv")
        if self.is_qwen:
            q, k = self.norm(q, prefix + "q_norm"), self.norm(k, prefix + "k_norm")
        k, v = (each.repeat(HEADS // KEY_HEADS, 1) for each in (self.rotate(k), v))
        scores = np.einsum("shd,thd->hst", self.rotate(q), k) / D**0.5
        weights = softmax(np.where(np.tri(len(x)), scores, -np.inf))
        mixed = np.einsum("hst,thd->shd", weights, v).reshape(len(x), -1)
        return mixed @ self.weight(prefix + "o_proj").T

    def mlp(self, x, layer):
        names = (f"model.layers.{layer}.mlp.{name}_proj" for name in ("gate", "up", "down"))
        gate, up, down = map(self.weight, names)
        return (silu(x @ gate.T) * (x @ up.T)) @ down.T

    def hidden(self, ids):
        """The state of each token after the last layer."""
        h = self.weight("model.embed_tokens")[ids]
        for layer in range(LAYERS):
            h += self.attention(self.norm(h, f"model.layers.{layer}.input_layernorm"), layer)
            h += self.mlp(self.norm(h, f"model.layers.{layer}.post_attention_layernorm"), layer)
        return h

    def logits(self, ids):
        """For the token after `ids`."""
        head = "model.embed_tokens" if self.is_qwen else "lm_head"
        return self.norm(self.hidden(ids)[-1], "model.norm") @ self.weight(head).T

    def check_greedy(self, prompt, tokens):
        """Each token must have the largest logit, up to the rounding of bf16."""
        for step, token in enumerate(tokens):
            logits = self.logits([*prompt, *tokens[:step]])
            assert logits[token] > logits.max() - 0.05, (step, token, logits.argmax())
