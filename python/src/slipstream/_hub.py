"""Turns a model's Hugging Face id into a local folder."""

from __future__ import annotations

import os
import re
from pathlib import Path

MODEL_ID = re.compile(r"(?P<repository>(?P<owner>\w[\w.-]*)/\w[\w.-]*)(@(?P<revision>.+))?")


def model_path(model: str | os.PathLike[str], file: str | None = None, *, onnx_only: bool = False) -> str:
    """Download the model if it is named by its id. Return a path as it is, for the driver to find.

    With `onnx_only`, an id gives the folder that has the ONNX file, and not the repository's top.
    """
    if not isinstance(model, str):
        return os.fspath(model)
    named = MODEL_ID.fullmatch(model.strip())
    if not named or named["repository"].lower().endswith(".onnx") or os.path.exists(named["owner"]):
        return model
    advice = f"If it is a path, write './{model}'."
    try:
        from huggingface_hub import snapshot_download
    except ImportError as error:
        raise ImportError(
            f"To fetch '{model}' from Hugging Face, run: pip install huggingface_hub. {advice}"
        ) from error

    # Repositories hold the same weights in many formats, so other ONNX files are fetched only for lack of these.
    for wanted in [f"{file.strip()}*"] if file else ["model.onnx*", "*.onnx*"]:
        try:
            folder = snapshot_download(
                named["repository"],
                revision=named["revision"],
                allow_patterns=["*.json", "*_Dense/model.safetensors", wanted, f"onnx/{wanted}"],
            )
        except OSError as error:
            raise OSError(f"Cannot fetch '{model}' from Hugging Face. {advice} The cause: {error}") from error
        for place in (Path(folder), Path(folder, "onnx")):
            if any(place.glob(wanted)):
                return str(place if onnx_only else folder)
    raise FileNotFoundError(
        f"'{model}' has no {file or 'ONNX file'} on Hugging Face. To export one, run 'hf download "
        f"{named['repository']} --local-dir FOLDER'. Then 'slipstream explain FOLDER' prints the command."
    )
