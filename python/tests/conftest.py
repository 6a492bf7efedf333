"""The tests run against the installed package: build-support/test-python installs it and starts them."""

import os
from pathlib import Path

import pytest
from pyspark.sql import SparkSession

import slipstream

# The JVMs are too short-lived to repay the optimizing compiler.
os.environ["SPARK_SUBMIT_OPTS"] = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
os.environ["no_proxy"] = "localhost,127.0.0.1," + os.environ.get("no_proxy", "")


def pytest_addoption(parser):
    parser.addoption("--connect", action="store_true", help="run the functions through a local Spark Connect server")
    parser.addoption("--connect-jar", default="", help="the server's jar, which PySpark 3.5 lacks")


@pytest.fixture(scope="session")
def cases():
    """Tiny models, with the answers of their own libraries."""
    return Path(__file__).parents[2] / "gpu-exec/src/test/resources/cases"


@pytest.fixture(scope="session")
def spark(request):
    builder = slipstream.configure(SparkSession.builder).config("spark.ui.enabled", "false")
    builder.config("spark.sql.shuffle.partitions", "4")
    connect = request.config.getoption("--connect")
    if connect:
        os.environ["SPARK_REMOTE"] = "local[2]"
        builder.remote("local[2]").config("spark.connect.grpc.binding.address", "127.0.0.1")
        builder.config("spark.jars", request.config.getoption("--connect-jar"))
    else:
        builder.master("local[2]")
    session = builder.getOrCreate()
    assert ("connect" in type(session).__module__) == connect
    yield session
    session.stop()
