"""The classifier gives the logits of the transformers library, on either array library."""

import json
import os
import runpy
from pathlib import Path

import numpy as np
import pytest
import scipy.special

import pyfuse_cl as pf
from benchmarks import transformer

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "examples" / "sentiment.py"))
REFERENCE = json.loads(Path(__file__).with_name("sentiment_logits.json").read_text())["logits"]


@pytest.fixture(scope="module")
def downloaded():
    try:
        return EXAMPLE["download"]()
    except OSError as error:
        if os.environ.get("CI") == "true":
            raise
        pytest.skip(f"cannot download {EXAMPLE['MODEL']}: {error}")


@pytest.mark.parametrize("library", [(pf, pf.special), (np, scipy.special)], ids=["pf", "numpy"])
def test_the_logits_are_those_of_transformers(downloaded, library):
    config, weights, tokenize = downloaded
    model = EXAMPLE["DistilBert"](*library, config, weights)
    with pf.profile() as profile:
        logits = EXAMPLE["logits_of"](model, tokenize, list(REFERENCE))
    np.testing.assert_allclose(logits, list(REFERENCE.values()), rtol=0, atol=1e-3)
    assert logits.dtype == np.float32
    assert profile.host_calls == 0


def test_empty_and_overlong_sentences_are_tokenized(downloaded):
    _, _, tokenize = downloaded
    start, end = tokenize("")
    long = tokenize("very " * 600)
    assert (len(long), long[0], long[-1]) == (512, start, end)


@pytest.mark.usefixtures("downloaded")
def test_the_command_labels_each_sentence(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["sentiment.py", *REFERENCE])
    EXAMPLE["main"]()
    labels = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert labels == [("NEGATIVE", "POSITIVE")[np.argmax(row)] for row in REFERENCE.values()]


def test_the_benchmark_checks_its_result_and_writes_json(tmp_path):
    sizes = ["--batch", str(len(REFERENCE)), "--tokens", "32", "--layers", "1"]
    assert transformer.main([*sizes, "--peers", "numpy", "--json", str(tmp_path / "t.json")]) == 0
    results = json.loads((tmp_path / "t.json").read_text())["results"]
    assert results["numpy"]["largest_difference"] < 1e-4
    assert 0 < results["pyfuse"]["launches_per_layer"] <= 11
