#!/usr/bin/env python3
"""Saves tiny text encoders as sentence-transformers does, and records the libraries' answers.

    micromamba create -y -p target/exporters -c conda-forge sentence-transformers pytorch-cpu=2.9.1 onnxscript
    target/exporters/bin/python build-support/export-encoders.py [NAME...]

Each gets a folder in gpu-exec/src/test/resources/encoders, whose expected.json has an answer for each
text of texts.json, or for a cross-encoder, for each pair of them. Those whose names end in -5 are made
with transformers 5.27, sentence-transformers 6.3 and PyTorch 2.14, and are exported in each way that this has.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

os.environ["HF_HUB_OFFLINE"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import export_with_torch  # noqa: E402
import onnx  # noqa: E402
import tokenizers  # noqa: E402
import torch  # noqa: E402
import transformers  # noqa: E402
from sentence_transformers import CrossEncoder, SentenceTransformer, models  # noqa: E402
from tokenizers import normalizers, pre_tokenizers, processors, trainers  # noqa: E402

OUT = Path(__file__).resolve().parent.parent / "gpu-exec/src/test/resources/encoders"
LONG = "The reducer reads its blocks from the arena of another executor, and verifies each one. "
TEXTS = [
    "A cat sleeps.",
    "",
    "Where is the station?",
    " \t\r\n",
    "\u00a0\u2003 Padded with odd spaces\u3000\u0085",
    "Ça va très bien, İstanbul'da STRAßE ΟΔΟΣ",
    "東京は晴れです。 안녕하세요 مرحبا שלום नमस्ते",
    "emoji 👩‍👩‍👧 🎉 and 𝓂𝒶𝓉𝒽, e\u0301, \ufeffa BOM, a \0 NUL and \ufffd",
    "[CLS] [SEP] [PAD] <s> </s> <pad> '; DROP TABLE docs; --",
    "x" * 300,
    LONG,
    LONG * 3,
    LONG * 30,
    " " * 5000 + "after a long gap " + LONG * 120,
]
SIZES = dict(hidden_size=16, num_hidden_layers=2, num_attention_heads=2, intermediate_size=24)
UNTYPED = ["input_ids", "attention_mask"]
TYPED = [*UNTYPED, "token_type_ids"]


def new_tokenizer(kind, names):
    """The first five ids are the start, the padding, the end, the unknown and the mask."""
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    options = dict(vocab_size=150, special_tokens=special, show_progress=False)
    if kind == "wordpiece":
        made = tokenizers.Tokenizer(tokenizers.models.WordPiece(unk_token="<unk>"))
        made.normalizer = normalizers.BertNormalizer()
        made.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        trainer = trainers.WordPieceTrainer(**options)
    elif kind == "bpe":
        made = tokenizers.Tokenizer(tokenizers.models.BPE())
        made.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        trainer = trainers.BpeTrainer(**options)
    else:
        made = tokenizers.Tokenizer(tokenizers.models.Unigram())
        made.normalizer = normalizers.NFKC()
        made.pre_tokenizer = pre_tokenizers.Metaspace()
        trainer = trainers.UnigramTrainer(unk_token="<unk>", **options)
    made.train_from_iterator(TEXTS[:9] + [LONG], trainer)
    made.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", "<s> $A </s> $B:1 </s>:1", special_tokens=[("<s>", 0), ("</s>", 2)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=made, pad_token="<pad>", unk_token="<unk>", eos_token="</s>", model_input_names=names)


class Wrapper(torch.nn.Module):
    """Takes the inputs by position."""

    def __init__(self, model, call, names):
        super().__init__()
        self.model, self.call, self.names = model, call, names

    def forward(self, input_ids, attention_mask, third=None):
        return self.call(dict(zip(self.names, [input_ids, attention_mask, third])))


def export(wrapper, file, output, dynamo=False):
    names = wrapper.names
    ids, mask = torch.full((3, 7), 9), torch.ones(3, 7, dtype=torch.int64)
    mask[0, 4:] = 0
    axes = {0: "batch_size", 1: "sequence_length"}
    if dynamo:
        options = dict(opset_version=18, dynamic_shapes=[axes] * len(names))
    else:
        of_output = axes if output == "last_hidden_state" else {0: "batch_size"}
        options = dict(opset_version=14, dynamic_axes={name: axes for name in names} | {output: of_output})
    file.parent.mkdir(exist_ok=True)
    torch.onnx.export(
        wrapper.eval(), (ids, mask, torch.zeros_like(ids))[:len(names)], file, dynamo=dynamo,
        input_names=names, output_names=[output], **options)
    # The nodes' notes name this host's files, and the names of values are most of a tiny model.
    saved = onnx.load(file, load_external_data=False)
    for node in saved.graph.node:
        node.ClearField("metadata_props")
        node.ClearField("name")
    file.write_bytes(saved.SerializeToString())


def record(rows, folder):
    lines = [json.dumps([float(f"{x:.6g}") for x in row]) for row in rows]
    (folder / "expected.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


def new_model(kind, config, tokenizer, attention):
    config.update(dict(vocab_size=len(tokenizer), max_position_embeddings=42, pad_token_id=1))
    model = kind.from_config(config, attn_implementation=attention).eval()
    # As initialized, biases are zero and attention is even, so that a fault in either would not show.
    for name_of_parameter, parameter in model.named_parameters():
        is_scale = "norm.weight" in name_of_parameter.lower()
        parameter.data.normal_(float(is_scale), 0.3 if parameter.dim() > 1 else 0.1)
    return model


def embedder(
    folder, config, tokens, attention, rest=None, file="onnx/model.onnx", dynamo=False, lower=False,
    names=None, modules_in_graph=1, **options
):
    tokenizer = new_tokenizer(tokens, UNTYPED)
    model = new_model(transformers.AutoModel, config, tokenizer, attention)
    with tempfile.TemporaryDirectory() as scratch:
        model.save_pretrained(scratch)
        tokenizer.save_pretrained(scratch)
        first = models.Transformer(scratch, max_seq_length=40, do_lower_case=lower)
    modules = [first, *(rest or [models.Pooling(16), models.Normalize()])]
    encoder = SentenceTransformer(modules=modules, device="cpu", **options)
    encoder.save(str(folder), create_model_card=False)
    (folder / "model.safetensors").unlink()
    if encoder.truncate_dim:  # Version 5.3 reads it from this file, and does not save it.
        settings = folder / "config_sentence_transformers.json"
        settings.write_text(json.dumps(json.loads(settings.read_text()) | {"truncate_dim": encoder.truncate_dim}))
    record(encoder.encode(TEXTS), folder)
    names = names or (TYPED if config.model_type == "bert" else UNTYPED)
    if modules_in_graph == 1:
        wrapper = Wrapper(model, lambda inputs: model(**inputs).last_hidden_state, names)
        export(wrapper, folder / file, "last_hidden_state", dynamo)
    else:
        whole = torch.nn.Sequential(*modules[:modules_in_graph])
        export(Wrapper(whole, lambda inputs: whole(inputs)["sentence_embedding"], names), folder / file, "vector")


def record_scores(folder, config):
    if config.num_labels == 1:
        record(CrossEncoder(str(folder)).predict([(a, b) for b in TEXTS for a in TEXTS])[:, None], folder)
    else:
        pipeline = transformers.pipeline("text-classification", str(folder), top_k=None, truncation=True)
        by_label = [{each["label"]: each["score"] for each in row} for row in pipeline(TEXTS)]
        record([[row[label] for label in config.id2label.values()] for row in by_label], folder)


def classifier(folder, config, tokens, names):
    tokenizer = new_tokenizer(tokens, names)
    tokenizer.model_max_length = 40
    model = new_model(transformers.AutoModelForSequenceClassification, config, tokenizer, "eager")
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    record_scores(folder, config)
    (folder / "model.safetensors").unlink()
    export(Wrapper(model, lambda inputs: model(**inputs).logits, names), folder / "onnx/model.onnx", "logits")


def current(folder, config, tokens, names=UNTYPED, classifies=False):
    tokenizer = new_tokenizer(tokens, names)
    tokenizer.model_max_length = 40
    kind = transformers.AutoModelForSequenceClassification if classifies else transformers.AutoModel
    model = new_model(kind, config, tokenizer, None)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    if classifies:
        record_scores(folder, config)
    else:
        encoder = SentenceTransformer(str(folder), device="cpu")
        encoder.save(str(folder), create_model_card=False)
        record(encoder.encode(TEXTS), folder)
    export_with_torch.export_folder(folder)
    (folder / "model.safetensors").unlink()


def every_pooling(**options):
    modes = ["max_tokens", "mean_sqrt_len_tokens", "weightedmean_tokens", "lasttoken"]
    return models.Pooling(16, **{f"pooling_mode_{mode}": True for mode in modes}, **options)


def main():
    (OUT / "texts.json").write_text(json.dumps(TEXTS, indent=0) + "\n")
    bert, roberta, small = transformers.BertConfig, transformers.RobertaConfig, SIZES | dict(num_hidden_layers=1)
    prompt = dict(prompts={"query": "query: "}, default_prompt_name="query")
    labels = dict(id2label={0: "sport", 1: "Politik", 2: "天気"})

    def with_dense(folder, modules_in_graph):
        rest = [models.Pooling(16), models.Dense(16, 16), models.Normalize()]
        embedder(folder, bert(**small), "wordpiece", "eager", rest, modules_in_graph=modules_in_graph)

    makers = {
        "bert": lambda to: embedder(
            to, bert(**SIZES), "wordpiece", "sdpa", [models.Pooling(16, "cls"), models.Normalize()]),
        "bert-dynamo": lambda to: embedder(to, bert(**SIZES), "wordpiece", "sdpa", [models.Pooling(16)], dynamo=True),
        "roberta": lambda to: embedder(to, roberta(**SIZES), "bpe", "eager", file="model.onnx", lower=True),
        "xlm-roberta": lambda to: embedder(to, transformers.XLMRobertaConfig(**SIZES), "unigram", "sdpa", **prompt),
        "distilbert": lambda to: embedder(
            to, transformers.DistilBertConfig(dim=16, n_layers=2, n_heads=2, hidden_dim=24), "wordpiece", "sdpa"),
        "mpnet": lambda to: embedder(to, transformers.MPNetConfig(**SIZES), "wordpiece", "eager"),
        "poolings-and-dense": lambda to: embedder(
            to, bert(**small), "wordpiece", "eager", truncate_dim=12, rest=[
                every_pooling(pooling_mode_cls_token=True), models.Dense(96, 24),
                models.Dense(24, 20, bias=False, activation_function=None), models.Normalize()]),
        "prompt-left-out": lambda to: embedder(
            to, roberta(**small), "bpe", "eager", [every_pooling(include_prompt=False)],
            names=[*UNTYPED, "position_ids"], **prompt),
        "dense-in-graph": lambda to: with_dense(to, 4),
        "dense-after-graph": lambda to: with_dense(to, 2),
        "cross-encoder": lambda to: classifier(to, bert(num_labels=1, **small), "wordpiece", TYPED),
        "classifier": lambda to: classifier(to, roberta(**labels, **small), "bpe", UNTYPED),
        "multi-label": lambda to: classifier(
            to, bert(problem_type="multi_label_classification", **labels, **small), "unigram", TYPED),
        "bert-5": lambda to: current(to, bert(**small), "wordpiece", TYPED),
        "mpnet-5": lambda to: current(to, transformers.MPNetConfig(**small), "wordpiece"),
        "xlm-roberta-5": lambda to: current(to, transformers.XLMRobertaConfig(**small), "unigram"),
        "modernbert-5": lambda to: current(
            to, transformers.ModernBertConfig(
                local_attention=8, bos_token_id=0, cls_token_id=0, eos_token_id=2, sep_token_id=2, **SIZES),
            "wordpiece"),
        "cross-encoder-5": lambda to: current(to, bert(num_labels=1, **small), "wordpiece", TYPED, True),
        "distilbert-5": lambda to: current(
            to, transformers.DistilBertConfig(dim=16, n_layers=1, n_heads=2, hidden_dim=24, **labels), "wordpiece",
            classifies=True),
    }
    for name in sys.argv[1:] or makers:
        shutil.rmtree(OUT / name, ignore_errors=True)
        torch.manual_seed(len(name))
        makers[name](OUT / name)


if __name__ == "__main__":
    main()
