#!/usr/bin/env python3
"""Downloads models from Hugging Face, exports them as the manual says, and records their libraries' answers.

    fetch-text-models.py FOLDER [NAME...]

Each gets a folder of its name, unless it has one. Its expected.json has PyTorch's answer for each of the
tests' texts, or for a cross-encoder, for each text with the first three as queries and with itself.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

TEXTS = Path(__file__).resolve().parent.parent / "gpu-exec/src/test/resources/encoders/texts.json"
QUERIES = 3

# By name: the repository, and what its model is for.
MODELS = {
    "all-MiniLM-L6-v2": ("sentence-transformers/all-MiniLM-L6-v2", "embed"),
    "all-mpnet-base-v2": ("sentence-transformers/all-mpnet-base-v2", "embed"),
    "paraphrase-multilingual-MiniLM-L12-v2": ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "embed"),
    "e5-small-v2": ("intfloat/e5-small-v2", "embed"),
    "xlm-roberta-base": ("FacebookAI/xlm-roberta-base", "embed"),
    "ms-marco-MiniLM-L6-v2": ("cross-encoder/ms-marco-MiniLM-L6-v2", "rerank"),
    "sst-2": ("distilbert/distilbert-base-uncased-finetuned-sst-2-english", "classify"),
    "Xenova": ("Xenova/all-MiniLM-L6-v2", "as it is"),
}

# The hub has some models in many more formats.
WANTED = ["*.json", "*.txt", "*.model", "*.safetensors"]


def answers(folder: Path, task: str) -> list[list[float]]:
    # These take seconds to import, and most runs have nothing to do.
    import sentence_transformers
    import transformers

    texts = json.loads(TEXTS.read_text(encoding="utf-8"))
    if task == "embed":
        return list(sentence_transformers.SentenceTransformer(str(folder)).encode(texts, batch_size=1).tolist())
    if task == "rerank":
        pairs = [(query, text) for text in texts for query in [*texts[:QUERIES], text]]
        scores = sentence_transformers.CrossEncoder(str(folder)).predict(pairs, batch_size=1)
        return [[score] for score in scores.tolist()]
    pipeline = transformers.pipeline("text-classification", str(folder), top_k=None, truncation=True)
    ids = pipeline.model.config.label2id
    return [[each["score"] for each in sorted(row, key=lambda each: ids[each["label"]])] for row in pipeline(texts)]


def fetch(repository: str, task: str, folder: Path) -> None:
    from huggingface_hub import snapshot_download
    from sentence_transformers import SentenceTransformer

    if task == "as it is":
        snapshot_download(repository, local_dir=folder, allow_patterns=[*WANTED, "*/model.onnx", "*_quantized.onnx"])
        return
    snapshot_download(repository, local_dir=folder, allow_patterns=WANTED)
    (folder / "expected.json").write_text(json.dumps(answers(folder, task)))
    if task == "embed":
        SentenceTransformer(str(folder), backend="onnx").save(str(folder))
    else:
        options = ["--library", "transformers", "--task", "text-classification", "--model", str(folder)]
        subprocess.run(["optimum-cli", "export", "onnx", *options, str(folder / "onnx")], check=True)


def main(parent: Path, names: list[str]) -> None:
    for name in names or MODELS:
        if not (parent / name).exists():
            print(f"Downloading {MODELS[name][0]} into {parent / name}", flush=True)
            partial = parent / f"{name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            fetch(*MODELS[name], partial)
            partial.rename(parent / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
