"""Writes the logits that the sentiment example is tested against. Needs torch and transformers.

python scripts/sentiment_reference.py > tests/examples/sentiment_logits.json
"""

import json

import torch
import transformers

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SENTENCES = (
    "A warm, funny and engaging film.",
    "The plot is thin, and the jokes fall flat.",
    "I expected to hate it, but I could not stop smiling.",
    "Meh.",
    "The café's crème brûlée was NOT worth $14.50, though the waiter was kind.",
    "The train leaves at seven, and reaches the coast a little before noon.",
)


def main():
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(MODEL).eval()
    with torch.no_grad():
        logits = {
            sentence: model(**tokenizer(sentence, return_tensors="pt")).logits[0].tolist()
            for sentence in SENTENCES
        }
    note = (
        f"Made by scripts/sentiment_reference.py from {MODEL}, with transformers "
        f"{transformers.__version__} and torch {torch.__version__}: {model.dtype} on the CPU, "
        "one sentence at a time, with no padding."
    )
    print(json.dumps({"note": note, "logits": logits}, indent=2))


if __name__ == "__main__":
    main()
