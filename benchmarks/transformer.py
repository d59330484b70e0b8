"""Times the DistilBERT of docs/examples/sentiment.py, with random weights, beside its peers.

    python -m benchmarks.transformer [--json results.json] [--peers torch numpy]

Exits with status 1 if the logits differ from a peer's by more than 1e-3.
"""

import argparse
import importlib.util
import json
import math
import runpy
import sys
import time
from pathlib import Path

import numpy as np

import pyfuse_cl as pf
from benchmarks.timing import describe_device, seconds_per_call

DistilBert = runpy.run_path(str(Path(__file__).parents[1] / "docs/examples/sentiment.py"))[
    "DistilBert"
]
WIDTH, HIDDEN, HEADS, WORDS, POSITIONS = 768, 3072, 12, 30522, 512
TOLERANCE = 1e-3


def random_weights(layers, width=WIDTH, hidden=HIDDEN, words=WORDS):
    """Scaled so that each part of the model, attention included, moves the logits."""
    generator = np.random.default_rng(0)

    def uniform(*shape):
        return (generator.random(shape, np.float32) - 0.5) * math.sqrt(12)

    weights = {
        "embeddings.word_embeddings.weight": uniform(words, width),
        "embeddings.position_embeddings.weight": uniform(POSITIONS, width),
    }
    linears = {"pre_classifier": (width, width), "classifier": (2, width)}
    norms = ["embeddings.LayerNorm"]
    for name in (f"transformer.layer.{number}" for number in range(layers)):
        linears |= {f"{name}.attention.{part}_lin": (width, width) for part in (*"qkv", "out")}
        linears |= {f"{name}.ffn.lin1": (hidden, width), f"{name}.ffn.lin2": (width, hidden)}
        norms += [f"{name}.sa_layer_norm", f"{name}.output_layer_norm"]
    for name, shape in linears.items():
        weights[f"{name}.weight"] = uniform(*shape) / math.sqrt(shape[1])
        weights[f"{name}.bias"] = 0.1 * uniform(shape[0])
    for name in norms:
        weights[f"{name}.weight"] = 1 + 0.1 * uniform(width)
        weights[f"{name}.bias"] = 0.1 * uniform(width)
    return weights


def random_batch(batch, length, words=WORDS):
    generator = np.random.default_rng(1)
    lengths = generator.integers((length + 1) // 2, length + 1, (batch, 1))
    return generator.integers(0, words, (batch, length)), np.arange(length) < lengths


def run_pyfuse(config, weights, batch):
    model = DistilBert(pf, pf.special, config, weights)
    tokens, present = map(pf.asarray, batch)

    def call():
        pf.flush(logits := model(tokens, present))
        return logits

    start = time.perf_counter()
    logits = np.asarray(call())
    first = time.perf_counter() - start
    seconds = seconds_per_call(call, np.asarray)
    with pf.profile() as whole:
        np.asarray(call())
    print(f"{whole}\n", flush=True)

    # Taking a layer away counts its launches as they are in the middle of the model.
    model.layers -= 1
    with pf.profile() as shorter:
        np.asarray(call())
    return logits, {
        "seconds": seconds,
        "first_call_seconds": first,
        "launches": whole.launches,
        "launches_per_layer": whole.launches - shorter.launches,
        "kernel_seconds": {label: each.seconds for label, each in whole.kernels.items()},
    }


def run_numpy(config, weights, batch):
    import scipy.special

    model = DistilBert(np, scipy.special, config, weights)
    return model(*batch), {"seconds": seconds_per_call(lambda: model(*batch), np.asarray)}


def run_torch(config, weights, batch):
    """With torch's own fused layer norm, GELU and attention kernels."""
    import torch
    from torch.nn import functional

    torch.set_float32_matmul_precision("highest")
    device = "cuda" if describe_device()["kind"] == "gpu" and torch.cuda.is_available() else "cpu"
    held = {name: torch.from_numpy(value).to(device) for name, value in weights.items()}
    tokens, present = (torch.from_numpy(each).to(device) for each in batch)

    def linear(x, name):
        return functional.linear(x, held[f"{name}.weight"], held[f"{name}.bias"])

    def normalize(x, name):
        pair = held[f"{name}.weight"], held[f"{name}.bias"]
        return functional.layer_norm(x, x.shape[-1:], *pair, eps=1e-12)

    @torch.inference_mode()
    def call():
        x = functional.embedding(tokens, held["embeddings.word_embeddings.weight"])
        x = x + held["embeddings.position_embeddings.weight"][: tokens.shape[1]]
        x = normalize(x, "embeddings.LayerNorm")
        for name in (f"transformer.layer.{number}" for number in range(config["n_layers"])):
            parts = (linear(x, f"{name}.attention.{part}_lin") for part in "qkv")
            heads = (part.unflatten(-1, (config["n_heads"], -1)).transpose(1, 2) for part in parts)
            mixed = functional.scaled_dot_product_attention(*heads, present[:, None, None, :])
            x = x + linear(mixed.transpose(1, 2).flatten(2), f"{name}.attention.out_lin")
            x = normalize(x, f"{name}.sa_layer_norm")
            x = x + linear(functional.gelu(linear(x, f"{name}.ffn.lin1")), f"{name}.ffn.lin2")
            x = normalize(x, f"{name}.output_layer_norm")
        return linear(linear(x[:, 0], "pre_classifier").relu(), "classifier")

    logits = call().cpu().numpy()
    seconds = seconds_per_call(call, lambda result: result.cpu())
    return logits, {"seconds": seconds, "device": device, "version": torch.__version__}


PEERS = {"torch": (run_torch, "torch"), "numpy": (run_numpy, "scipy")}


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--json", type=Path)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--layers", type=int, default=6)
    parser.add_argument(
        "--peers",
        nargs="+",
        choices=PEERS,
        help="by default those installed; beside a GPU, NumPy only if torch is not",
    )
    arguments = parser.parse_args(argv)
    if min(arguments.batch, arguments.layers) < 1 or not 1 <= arguments.tokens <= POSITIONS:
        parser.error(f"sizes must be positive, and --tokens at most {POSITIONS}")
    device = describe_device()
    installed = [name for name, (_, needs) in PEERS.items() if importlib.util.find_spec(needs)]
    peers = arguments.peers or (installed[:1] if device["kind"] == "gpu" else installed)
    if not peers or not set(peers) <= set(installed):
        parser.error("a peer must check the result: install torch, or SciPy for NumPy's erf")

    problem = (
        {"n_layers": arguments.layers, "n_heads": HEADS},
        random_weights(arguments.layers),
        random_batch(arguments.batch, arguments.tokens),
    )
    logits, own = run_pyfuse(*problem)
    print(
        f"pyfuse {own['seconds'] * 1e3:10.2f} ms, {own['launches']} launches, "
        f"{own['launches_per_layer']} a layer; first call {own['first_call_seconds']:.1f} s"
    )
    results = {"pyfuse": own}
    for name in peers:
        expected, peer = PEERS[name][0](*problem)
        results[name] = peer | {"largest_difference": float(abs(logits - expected).max())}
        print(
            f"{name:6} {peer['seconds'] * 1e3:10.2f} ms on {peer.get('device', 'cpu')}; "
            f"pyfuse takes {own['seconds'] / peer['seconds']:.2f} times as long, "
            f"and its logits differ by {results[name]['largest_difference']:.1e}"
        )
    right = all(results[name]["largest_difference"] <= TOLERANCE for name in peers)
    if arguments.json:
        sizes = {name: getattr(arguments, name) for name in ("batch", "tokens", "layers")}
        report = {"device": device, **sizes, "right": right, "results": results}
        arguments.json.write_text(json.dumps(report, indent=2) + "\n")
    return int(not right)


if __name__ == "__main__":
    sys.exit(main())
