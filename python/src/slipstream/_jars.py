"""Finds the jar that goes with the installed Spark."""

import os
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path


def jar_path(*, shuffle_only: bool = False) -> Path:
    """Return the path of the packaged jar for the installed Spark, or for Spark 4 if there is none.

    With `shuffle_only`, it is the small jar, which has no models.
    """
    package = distribution("slipstream-spark")
    artifact = "slipstream-shuffle" if shuffle_only else "slipstream"
    name = f"{artifact}_{scala_version()}-{package.version}.jar"
    # Through the distribution, since an editable install keeps its jars apart from its sources.
    jar = Path(str(package.locate_file(f"slipstream/jars/{name}"))).resolve()
    if not jar.is_file():
        raise FileNotFoundError(
            f"{jar} is not a file, as when the package comes by --py-files. Install the package with pip, "
            "or leave configure() out and pass the jar with --jars and spark.plugins."
        )
    return jar


def scala_version() -> str:
    # PySpark looks for its jars in the same order.
    pyspark = find_spec("pyspark")
    home = os.environ.get("SPARK_HOME") or (pyspark and pyspark.origin and os.path.dirname(pyspark.origin))
    return "2.12" if home and any(Path(home, "jars").glob("scala-library-2.12*")) else "2.13"
