"""Turns the plugin on in a session that is about to start."""

from __future__ import annotations

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from slipstream._jars import jar_path, scala_version

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

PLUGIN = "dev.slipstream.SlipstreamPlugin"
SHUFFLE_MANAGER = "dev.slipstream.shuffle.SlipstreamShuffleManager"


def configure(builder: SparkSession.Builder, *, shuffle_only: bool = False) -> SparkSession.Builder:
    """Make the builder's `getOrCreate` start Spark with Slipstream, and return the builder.

    Your own jars, plugins and SQL extensions are kept, whether they come from the builder, `spark-submit` or
    `spark-defaults.conf`. A builder for a remote Spark Connect server is left as it is: the plugin goes on the server.

    With `shuffle_only`, executors are sent the small jar, so they start sooner and have no models.

    >>> spark = slipstream.configure(SparkSession.builder).getOrCreate()
    """
    jar = jar_path(shuffle_only=shuffle_only)

    # The user's settings are known only at the last moment, since the builder can still be given more.
    def get_or_create() -> SparkSession:
        _add_plugin(builder._options, jar)
        return type(builder).getOrCreate(builder)

    builder.getOrCreate = get_or_create  # type: ignore[method-assign]
    return builder


def _add_plugin(options: dict[str, Any], jar: Path) -> None:
    remote = options.get("spark.remote", os.environ.get("SPARK_REMOTE", ""))
    if remote.startswith("sc://"):
        return
    # Not at the top: a Connect client has neither class, and the command line needs no PySpark.
    from pyspark import SparkConf, SparkContext

    running = SparkContext._active_spark_context
    if running is not None:
        if not any(PLUGIN in value for key, value in running.getConf().getAll() if key.startswith("spark.plugins")):
            warnings.warn("Spark is already running without Slipstream. Call spark.stop() first.", stacklevel=3)
        return

    # Spark's launcher reads spark-defaults.conf and spark-submit's options, so start its JVM and ask that.
    own = [(key, value) for key, value in options.items() if key not in ("spark.remote", "spark.api.mode")]
    hidden = os.environ.pop("SPARK_REMOTE", None)  # With it, the launcher would start a client's JVM.
    try:
        SparkContext._ensure_initialized(conf=SparkConf().setAll(own))
    finally:
        if hidden is not None:
            os.environ["SPARK_REMOTE"] = hidden
    settings = dict(SparkConf().setAll(own).getAll())
    jvm: Any = SparkContext._jvm
    jvm.PythonSQLUtils.addJarToCurrentClassLoader(str(jar))

    def append(key: str, entry: str) -> None:
        listed = [each.strip() for each in settings.get(key, "").split(",") if each.strip()]
        # Spark refuses a second jar of the same name.
        if os.path.basename(entry) not in map(os.path.basename, listed):
            options[key] = ",".join([*listed, entry])

    append("spark.jars", jar.as_uri())
    # Spark loads both lists, and a local Connect server takes spark.plugins for itself.
    append("spark.plugins.defaultList", PLUGIN)
    if not remote:
        append("spark.plugins", PLUGIN)
    if scala_version() == "2.12":
        # Spark 3.5 makes its shuffle manager before it loads plugins.
        options["spark.shuffle.manager"] = settings.get("spark.shuffle.manager", SHUFFLE_MANAGER)
