"""Turns the plugin on in a session that is about to start."""

from __future__ import annotations

import os
import warnings
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest.mock import patch

from slipstream._jars import jar_path, scala_version

if TYPE_CHECKING:
    from pyspark import SparkConf, SparkContext
    from pyspark.sql import SparkSession

PLUGIN = "dev.slipstream.SlipstreamPlugin"
SHUFFLE_MANAGER = "dev.slipstream.shuffle.SlipstreamShuffleManager"

# The JVM, and so its classes, outlive a session.
_loaded_jars: set[Path] = set()


def configure(builder: SparkSession.Builder, *, shuffle_only: bool = False) -> SparkSession.Builder:
    """Make the builder start Spark with Slipstream, and return the builder.

    Your own jars, plugins and SQL extensions are kept, whether they come from the builder, `spark-submit` or
    `spark-defaults.conf`. A Spark Connect server in another process is left as it is: the plugin goes on the server.

    With `shuffle_only`, executors are sent the small jar, so they start sooner and have no models.

    >>> spark = slipstream.configure(SparkSession.builder).getOrCreate()
    """
    for method in ("getOrCreate", "create"):
        setattr(builder, method, partial(_start_session, builder, method, shuffle_only))
    return builder


def _start_session(builder: SparkSession.Builder, method: str, shuffle_only: bool) -> Any:
    import pyspark  # Not at the top, since the command line needs no PySpark.

    start_session = partial(getattr(type(builder), method), builder)
    if not hasattr(pyspark, "SparkContext"):
        return start_session()  # This PySpark is only a Connect client.
    start_context = pyspark.SparkContext.getOrCreate

    # Only here are the settings whole: PySpark adds its own for a local Connect server, such as its secret token.
    def start_context_with_plugin(conf: SparkConf) -> SparkContext:
        if pyspark.SparkContext._active_spark_context is None:
            _add_plugin(conf, jar_path(shuffle_only=shuffle_only))
        return start_context(conf)

    with patch.object(pyspark.SparkContext, "getOrCreate", start_context_with_plugin):
        session = start_session()
    context = pyspark.SparkContext._active_spark_context
    if context and not any(PLUGIN in value for key, value in context.getConf().getAll() if "spark.plugins" in key):
        warnings.warn("Spark is already running without Slipstream. Call spark.stop() first.", stacklevel=2)
    return session


def _add_plugin(conf: SparkConf, jar: Path) -> None:
    from pyspark import SparkConf, SparkContext

    if _loaded_jars - {jar}:
        raise RuntimeError(f"This process has loaded Slipstream's other jar. Restart Python to use {jar.name}.")
    # Spark's launcher reads spark-defaults.conf and spark-submit's options, so start its JVM and ask that.
    SparkContext._ensure_initialized(conf=conf)
    settings = dict(SparkConf().setAll(conf.getAll()).getAll())
    jvm: Any = SparkContext._jvm
    jvm.PythonSQLUtils.addJarToCurrentClassLoader(str(jar))
    _loaded_jars.add(jar)

    def append(key: str, entry: str, separator: str = ",") -> None:
        listed = [each.strip() for each in settings.get(key, "").split(separator) if each.strip()]
        # Spark refuses a second jar of the same name.
        if os.path.basename(entry) not in map(os.path.basename, listed):
            conf.set(key, separator.join([*listed, entry]))

    # As with --jars, YARN then puts the jar in each container before the executor starts.
    yarn_client = settings.get("spark.master") == "yarn" and settings.get("spark.submit.deployMode") != "cluster"
    append("spark.yarn.dist.jars" if yarn_client else "spark.jars", jar.as_uri())
    append("spark.plugins", PLUGIN)
    if scala_version() == "2.12":
        # Spark 3.5 makes its shuffle manager before it loads plugins.
        conf.set("spark.shuffle.manager", settings.get("spark.shuffle.manager", SHUFFLE_MANAGER))
        if yarn_client:
            append("spark.executor.extraClassPath", jar.name, ":")
