import sys
from pathlib import Path

import pytest
from huggingface_hub import constants
from huggingface_hub.utils import filter_repo_objects
from pyspark.sql.functions import lit

from slipstream._hub import model_path
from slipstream.functions import embed_text


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Stands in for a repository with the files of the returned list."""
    files = []

    def download(repository, revision, allow_patterns):
        folder = tmp_path / "cache" / repository / (revision or "main")
        for name in filter_repo_objects(files, allow_patterns=allow_patterns):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).touch()
        return str(folder)

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    monkeypatch.chdir(tmp_path)
    return files


def fetched(*arguments):
    folder = Path(model_path(*arguments))
    return sorted(str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file())


@pytest.mark.parametrize(
    "path", ["model", "./a/b", "/a/b", "~/a", "a/b/c", "a/b/", "hdfs:///a", "s3a://a/b", "a/m.ONNX", "here/absent"]
)
def test_a_path_is_left_to_the_driver(hub, tmp_path, path):
    (tmp_path / "here").mkdir()
    assert model_path(path) == path


def test_only_what_the_call_reads_is_fetched(hub):
    needed = ["1_Pooling/config.json", "2_Dense/model.safetensors", "onnx/model.onnx", "onnx/model.onnx_data"]
    hub += [*needed, "model.safetensors", "onnx/model_O4.onnx"]
    assert fetched("a/b") == needed
    assert fetched(" a/b@v2 ", "onnx/model_O4.onnx") == [*needed[:2], "onnx/model_O4.onnx"]
    assert model_path("a/b@v2").endswith("v2")


def test_the_onnx_folder_is_searched_as_it_is_on_disk(hub):
    hub += ["onnx/model.onnx", "onnx/model_O4.onnx"]
    assert fetched("a/b", "model_O4.onnx") == ["onnx/model_O4.onnx"]
    assert model_path("a/b", onnx_only=True).endswith("main/onnx")


def test_an_onnx_file_of_another_name_is_found(hub):
    hub += ["churn.onnx"]
    assert fetched("a/b") == ["churn.onnx"]


def test_a_model_with_no_onnx_file_says_how_to_export_one(hub):
    hub += ["config.json", "model.safetensors"]
    with pytest.raises(FileNotFoundError, match="hf download a/b --local-dir"):
        model_path("a/b")


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ImportError, match=r"pip install huggingface_hub.*'\./a/b'"):
        model_path("a/b")


def test_a_failed_download_names_the_model(monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(OSError, match="Cannot fetch 'a/b'"):
        model_path("a/b")


def test_a_real_model_by_its_id(spark):
    try:
        model_path("Xenova/all-MiniLM-L6-v2")
    except OSError:
        pytest.skip("Hugging Face cannot be reached")
    texts = ["How do I get my money back?", "Refunds reach your card within five working days."]
    calls = [embed_text("Xenova/all-MiniLM-L6-v2", lit(text), pooling="mean") for text in texts]
    question, answer = spark.range(1).select(*calls).first()
    assert sum(a * b for a, b in zip(question, answer)) == pytest.approx(0.48, abs=0.01)
