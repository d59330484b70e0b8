"""Trains a text classifier with each rank holding a share of the examples.

    mpiexec -n 4 python docs/examples/text_classifier_ranks.py
    python docs/examples/text_classifier_ranks.py --devices gpu:0 gpu:1 --file reviews.tsv

A file has a label, a tab and a text on each line. Without one, the task is to tell pleasant words
from unpleasant ones by their spelling, in the lexicon that `pip install vaderSentiment` ships
(C. J. Hutto's VADER, MIT licence).
"""

import argparse
import importlib.util
import zlib
from pathlib import Path

import numpy as np

import pyfuse_cl as pf

FEATURES = 2048
LEARNING_RATE = 20.0
MOMENTUM = 0.9


def read_examples(path):
    """Pairs of a label and a text."""
    if path is None:
        package = importlib.util.find_spec("vaderSentiment")
        if package is None:
            raise ValueError("give --file, or run: pip install vaderSentiment")
        lexicon = Path(package.origin).with_name("vader_lexicon.txt").read_text("utf-8")
        rows = (line.split("\t") for line in lexicon.splitlines() if line)
        return [("pleasant" if float(row[1]) > 0 else "unpleasant", row[0]) for row in rows]
    examples = []
    for number, line in enumerate(Path(path).read_text("utf-8").splitlines(), 1):
        label, tab, text = line.partition("\t")
        if tab:
            examples.append((label, text))
        elif line.strip():
            raise ValueError(f"line {number} of {path} has no tab")
    if len(examples) < 10:
        raise ValueError(f"{path} has fewer than 10 examples")
    return examples


def encode(examples, labels):
    """Hashed counts of runs of 3 and 4 characters, scaled to unit length; and one-hot labels."""
    features = np.zeros((len(examples), FEATURES), np.float32)
    targets = np.zeros((len(examples), len(labels)), np.float32)
    for row, (label, text) in enumerate(examples):
        padded = f" {text.lower()} "
        for length in (3, 4):
            for start in range(len(padded) - length + 1):
                features[row, zlib.crc32(padded[start : start + length].encode()) % FEATURES] += 1
        targets[row, labels.index(label)] = 1
    features /= np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1)
    return pf.asarray(features), pf.asarray(targets)


def train(comm, examples, steps):
    """Softmax regression. Returns the weights, and the accuracy on a fifth that is held out."""
    labels = sorted({label for label, _ in examples})
    shuffled = [examples[at] for at in np.random.default_rng(0).permutation(len(examples))]
    held_out, training = shuffled[: len(examples) // 5], shuffled[len(examples) // 5 :]
    x, y = encode(training[comm.rank :: comm.size], labels)
    weights = pf.zeros((FEATURES, len(labels)), pf.float32)
    bias = pf.zeros(len(labels), pf.float32)
    velocities = [pf.zeros_like(weights), pf.zeros_like(bias)]
    for _ in range(steps):
        scores = x @ weights + bias
        odds = pf.exp(scores - pf.max(scores, axis=1, keepdims=True))
        error = (odds / pf.sum(odds, axis=1, keepdims=True) - y) / len(training)
        # Sums, divided by the whole count, are right even when the shares are uneven.
        gradients = comm.allreduce([x.T @ error, pf.sum(error, axis=0) / LEARNING_RATE])
        for parameter, velocity, gradient in zip(
            (weights, bias), velocities, gradients, strict=True
        ):
            velocity[...] = MOMENTUM * velocity + gradient
            parameter -= LEARNING_RATE * velocity
    x, y = encode(held_out[comm.rank :: comm.size], labels)
    right = pf.sum(pf.argmax(x @ weights + bias, axis=1) == pf.argmax(y, axis=1))
    return np.asarray(weights), int(comm.allreduce(right)) / len(held_out)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--file", help="the examples, as lines of: label, tab, text")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--devices", nargs="+", help="run a rank on each, in this process")
    parser.add_argument("--output", help="a .npy file for the weights")
    options = parser.parse_args()
    try:
        examples = read_examples(options.file)
    except (OSError, ValueError) as error:
        parser.error(str(error))

    def program(comm):
        weights, accuracy = train(comm, examples, options.steps)
        if comm.rank == 0:
            print(f"ranks: {comm.size}, examples: {len(examples)}, accuracy: {accuracy:.3f}")
            if options.output:
                np.save(options.output, weights)

    if options.devices:
        pf.collective.run(program, options.devices)
    else:
        program(pf.collective.world())


if __name__ == "__main__":
    main()
