"""Says whether sentences are positive or negative, with DistilBERT written as plain array code.

    python docs/examples/sentiment.py "A warm, funny and engaging film." [--numpy] [--profile]

Needs huggingface_hub, safetensors and tokenizers, and SciPy for --numpy. The first run downloads
the model, which is 268 MB.
"""

import argparse
import json
import math
import sys
from pathlib import Path

import numpy as np

import pyfuse_cl as pf

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SENTENCES = (
    "A warm, funny and engaging film.",
    "The plot is thin, and the jokes fall flat.",
    "I expected to hate it, but I could not stop smiling.",
)
BATCH = 32
PADDING = 0  # the number of the token [PAD]


class DistilBert:
    """`xp` is NumPy or pyfuse_cl, and `special` is `scipy.special` or `pyfuse_cl.special`."""

    def __init__(self, xp, special, config, weights):
        self.xp, self.erf = xp, special.erf
        self.layers, self.heads = config["n_layers"], config["n_heads"]
        self.weights = {
            name.removeprefix("distilbert."): xp.asarray(value) for name, value in weights.items()
        }

    def __call__(self, tokens, present):
        """Logits for rows of token numbers. `present` is false where a row is padded."""
        x = self.weights["embeddings.word_embeddings.weight"][tokens]
        x = x + self.weights["embeddings.position_embeddings.weight"][: tokens.shape[1]]
        x = self.normalize(x, "embeddings.LayerNorm")
        for number in range(self.layers):
            x = self.layer(x, present, f"transformer.layer.{number}")
        return self.linear(self.xp.maximum(self.linear(x[:, 0], "pre_classifier"), 0), "classifier")

    def layer(self, x, present, name):
        x = x + self.attend(x, present, f"{name}.attention")
        x = self.normalize(x, f"{name}.sa_layer_norm")
        hidden = self.linear(x, f"{name}.ffn.lin1")
        hidden = hidden * (self.erf(hidden / math.sqrt(2)) + 1) / 2
        x = x + self.linear(hidden, f"{name}.ffn.lin2")
        return self.normalize(x, f"{name}.output_layer_norm")

    def attend(self, x, present, name):
        xp = self.xp
        by_head = (*x.shape[:2], self.heads, -1)
        query, key, value = (
            self.linear(x, f"{name}.{part}_lin").reshape(by_head).transpose(0, 2, 1, 3)
            for part in "qkv"
        )
        scores = query @ key.mT / math.sqrt(query.shape[-1])
        scores = xp.where(present[:, None, None, :], scores, -xp.inf)
        shares = xp.exp(scores - scores.max(axis=-1, keepdims=True))
        shares = shares / shares.sum(axis=-1, keepdims=True)
        mixed = (shares @ value).transpose(0, 2, 1, 3).reshape(x.shape)
        return self.linear(mixed, f"{name}.out_lin")

    def linear(self, x, name):
        # NumPy multiplies one tall matrix faster than a stack of short ones.
        y = x.reshape(-1, x.shape[-1]) @ self.weights[f"{name}.weight"].T
        return (y + self.weights[f"{name}.bias"]).reshape(*x.shape[:-1], -1)

    def normalize(self, x, name):
        centred = x - x.mean(axis=-1, keepdims=True)
        spread = self.xp.sqrt((centred * centred).mean(axis=-1, keepdims=True) + 1e-12)
        return centred / spread * self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]


def download():
    """The model's settings and weights, and a function from a sentence to its token numbers."""
    # Imported here so that the model above can be used with other weights, and none of these.
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

    def text_of(name):
        return Path(hf_hub_download(MODEL, name)).read_text(encoding="utf-8")

    config = json.loads(text_of("config.json"))
    numbers = {word: number for number, word in enumerate(text_of("vocab.txt").splitlines())}
    tokenizer = Tokenizer(models.WordPiece(numbers, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    if hasattr(tokenizer, "compile"):  # a step that tokenizers has from version 1
        tokenizer = tokenizer.compile()

    def tokenize(sentence):
        words = tokenizer.encode(sentence).ids[: config["max_position_embeddings"] - 2]
        return [numbers["[CLS]"], *words, numbers["[SEP]"]]

    return config, load_file(hf_hub_download(MODEL, "model.safetensors")), tokenize


def logits_of(model, tokenize, sentences):
    """A row of logits for each sentence, on the host."""
    logits = []
    for start in range(0, len(sentences), BATCH):
        rows = [tokenize(sentence) for sentence in sentences[start : start + BATCH]]
        length = 32 * math.ceil(max(map(len, rows)) / 32)  # Few distinct shapes mean few plans.
        tokens = model.xp.asarray([row + [PADDING] * (length - len(row)) for row in rows])
        logits.append(np.asarray(model(tokens, tokens != PADDING)))
    return np.concatenate(logits)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--numpy", action="store_true", help="run the same code on NumPy")
    parser.add_argument("--profile", action="store_true", help="print where the time went")
    arguments = parser.parse_args()
    try:
        if arguments.numpy:
            import scipy.special
        config, weights, tokenize = download()
    except ImportError as error:
        sys.exit(f"{error}. Run: pip install huggingface_hub safetensors tokenizers scipy")
    except OSError as error:
        sys.exit(f"Cannot download {MODEL}: {error}")

    library = (np, scipy.special) if arguments.numpy else (pf, pf.special)
    model = DistilBert(*library, config, weights)
    with pf.profile() as profile:
        logits = logits_of(model, tokenize, arguments.sentences)
    for sentence, row in zip(arguments.sentences, logits, strict=True):
        confidence = 1 / np.exp(row - row.max()).sum()
        print(f"{config['id2label'][str(row.argmax())]}  {confidence:6.1%}  {sentence}")
    if arguments.profile:
        print(f"\n{profile}")


if __name__ == "__main__":
    main()
