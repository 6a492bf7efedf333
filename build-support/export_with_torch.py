#!/usr/bin/env python3
"""Exports models of transformers in each way that today's PyTorch has.

    export_with_torch.py FOLDER...

Each folder is a model as the hub has it. It gets a folder torch, unless it has one, with a file for each way.
"""

import copy
import json
import shutil
import sys
from pathlib import Path
from typing import Any

AXES = {0: "batch_size", 1: "sequence_length"}

# From opset 23 on, attention is one operator.
WAYS: dict[str, dict[str, Any]] = {
    "traced": {"dynamo": False},
    "dynamo": {"dynamo": True},
    "opset23": {"dynamo": True, "opset_version": 23},
    "fp16": {"dynamo": True},
}


def export(model: Any, names: list[str], way: str, file: Path) -> None:
    import onnx
    import torch

    output = "logits" if "Classification" in type(model).__name__ else "last_hidden_state"

    def forward(input_ids: Any, attention_mask: Any, token_type_ids: Any = None) -> Any:
        return wrapper.model(**dict(zip(names, [input_ids, attention_mask, token_type_ids])))[output]

    wrapper = torch.nn.Module()
    wrapper.model, wrapper.forward = copy.deepcopy(model).half() if way == "fp16" else model, forward
    ids, mask = torch.full((3, 7), 9), torch.ones(3, 7, dtype=torch.int64)
    mask[0, 4:] = 0
    options = dict(WAYS[way])
    if options["dynamo"]:
        options |= {"dynamic_shapes": [AXES] * len(names), "verbose": False}
    else:
        of_output = {0: AXES[0]} if output == "logits" else AXES
        options["dynamic_axes"] = {name: AXES for name in names} | {output: of_output}
    file.parent.mkdir(exist_ok=True)
    arguments = (ids, mask, torch.zeros_like(ids))[:len(names)]
    torch.onnx.export(wrapper.eval(), arguments, file, input_names=names, output_names=[output], **options)
    # The nodes' notes name this host's files, and are most of a tiny model.
    saved = onnx.load(file, load_external_data=False)
    for part in [saved.graph, *saved.graph.node, *saved.graph.value_info, *saved.graph.input, *saved.graph.output]:
        part.ClearField("metadata_props")
    for node in saved.graph.node:
        node.ClearField("name")
    file.write_bytes(saved.SerializeToString())


def export_folder(folder: Path) -> None:
    import transformers

    config = json.loads((folder / "config.json").read_text())
    classifies = config["architectures"][0].endswith("ForSequenceClassification")
    kind = transformers.AutoModelForSequenceClassification if classifies else transformers.AutoModel
    model = kind.from_pretrained(folder)
    names = ["input_ids", "attention_mask", "token_type_ids"][:3 if config["model_type"] == "bert" else 2]
    partial = folder / "torch.partial"
    shutil.rmtree(partial, ignore_errors=True)
    for way in WAYS:
        export(model, names, way, partial / f"{way}.onnx")
    # Some folders have only the vocabulary.
    if not (folder / "tokenizer.json").exists():
        transformers.AutoTokenizer.from_pretrained(folder).save_pretrained(partial)
    partial.rename(folder / "torch")


if __name__ == "__main__":
    for each in map(Path, sys.argv[1:]):
        if not (each / "torch").exists():
            print(f"Exporting {each}", flush=True)
            export_folder(each)
