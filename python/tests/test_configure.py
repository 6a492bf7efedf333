"""Each case starts a JVM of its own, in a folder outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pyspark
import pytest

import slipstream

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
PLUGIN = "dev.slipstream.SlipstreamPlugin"
IS_SPARK_4 = not pyspark.__version__.startswith("3.")
START = """
import json, pyspark, slipstream
from pyspark.sql import SparkSession
builder = SparkSession.builder.config("spark.ui.enabled", "false")
"""
REPORT = """
assert spark.range(0, 1000, 1, 4).repartition(3).count() == 1000
print(json.dumps(dict(spark.sparkContext.getConf().getAll())))
spark.stop()
"""


@pytest.fixture
def run(tmp_path):
    shutil.copy(ROOT / "build-support/log4j2.properties", tmp_path)
    usual = {"PYSPARK_PYTHON": sys.executable, "PATH": f"{BIN}:{os.environ['PATH']}", "SPARK_CONF_DIR": str(tmp_path)}

    def run(script, *command, **environment):
        (tmp_path / "job.py").write_text(START + script)
        done = subprocess.run(
            [*(command or [sys.executable]), "job.py"],
            cwd=tmp_path,
            env={**os.environ, **usual, **environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
            check=False,
        )
        assert done.returncode == 0, done.stdout[-5000:]
        return done.stdout

    return run


def settings_in(output):
    assert "Slipstream: The shuffle wrote" in output
    return [json.loads(line) for line in output.splitlines() if line.startswith('{"')][-1]


@pytest.fixture
def theirs(tmp_path):
    """A user's jar, with a plugin and an extension that say when they are loaded."""
    sources = {
        "Plugin": """public class Plugin implements org.apache.spark.api.plugin.SparkPlugin {
            public org.apache.spark.api.plugin.DriverPlugin driverPlugin() { Site.say("plugin"); return null; }
            public org.apache.spark.api.plugin.ExecutorPlugin executorPlugin() { return null; } }""",
        "Site": """public class Site extends Plugin { { say("site"); }
            static void say(String what) { System.out.println("their " + what + " runs"); } }""",
        "Extension": """public class Extension implements scala.Function1<Object, Object> {
            public Object apply(Object extensions) { Site.say("extension"); return null; } }""",
    }
    for name, source in sources.items():
        (tmp_path / f"{name}.java").write_text(source)
    jars = Path(pyspark.__file__).parent / "jars/*"
    subprocess.run(["javac", "-proc:none", "-cp", jars, *tmp_path.glob("*.java")], check=True)
    with zipfile.ZipFile(tmp_path / "theirs.jar", "w") as jar:
        for compiled in tmp_path.glob("*.class"):
            jar.write(compiled, compiled.name)
            compiled.unlink()
    return tmp_path / "theirs.jar"


def test_the_sites_settings_and_those_given_later_are_kept(run, theirs, tmp_path):
    (tmp_path / "spark-defaults.conf").write_text(f"spark.jars {theirs}\nspark.plugins.defaultList Site\n")
    script = """
slipstream.configure(builder.config("spark.sql.extensions", "Extension"))
builder.config("spark.plugins", " Plugin ,").config("spark.driver.memory", "600m")
spark = builder.create() if pyspark.__version__ >= "4.2" else builder.getOrCreate()
assert spark._jvm.Runtime.getRuntime().maxMemory() <= 600 << 20
assert "dev.slipstream.sql" in str(spark.sql("DESCRIBE FUNCTION embed_text").collect())
"""
    output = run(script + REPORT)
    assert settings_in(output)["spark.plugins"] == f"Plugin,{PLUGIN}"
    for what in ("plugin", "site", "extension"):
        assert f"their {what} runs" in output


def test_under_spark_submit_executors_get_the_small_jar_and_the_users(run, theirs, tmp_path):
    script = """
spark = slipstream.configure(builder, shuffle_only=True).getOrCreate()
from slipstream.functions import *
rows = spark.range(1)
for call in [
    lambda: rows.select(onnx_predict("m", "id")),
    lambda: rows.select(embed_text("m", "id", pooling="mean")),
    lambda: rows.select(embed_text("m", "id")),
    lambda: rows.select(rerank_text("m", "id", "id")),
    lambda: rows.select(classify_text("m", "id")),
    lambda: nearest_join(rows, rows, "id", "id", 1),
]:
    try:
        call()
    except Exception as error:
        print("refused:", error)
"""
    options = ["--master", "local-cluster[1,1,1024]", "--jars", theirs, "--conf", "spark.plugins=Plugin"]
    if not IS_SPARK_4:
        options += ["--conf", f"spark.executor.extraClassPath={slipstream.jar_path(shuffle_only=True)}"]
    output = run(script + REPORT, BIN / "spark-submit", *options)
    assert "slipstream-shuffle_" in settings_in(output)["spark.jars"]
    assert "their plugin runs" in output
    assert len(re.findall(rf"refused: \w+ needs the full jar, {slipstream.jar_path().name},", output)) == 6


def test_a_running_spark_gets_a_warning_and_the_next_gets_the_plugin_once(run, tmp_path):
    copy = shutil.copy(slipstream.jar_path(), tmp_path)
    script = f"""
builder.getOrCreate()
slipstream.configure(builder).getOrCreate().stop()
spark = slipstream.configure(builder).config("spark.jars", "{copy}").getOrCreate()
assert builder.getOrCreate() is spark
"""
    other = """
import pytest
with pytest.raises(RuntimeError, match="Restart Python to use slipstream-shuffle"):
    slipstream.configure(builder, shuffle_only=True).getOrCreate()
"""
    output = run(script + REPORT + other, sys.executable, "-W", "always::UserWarning")
    assert output.count("already running without Slipstream") == 1
    settings = settings_in(output)
    assert (settings["spark.jars"], settings["spark.plugins"]) == (copy, PLUGIN)


def test_a_remote_server_needs_no_jvm_here(run):
    script = """
from unittest.mock import patch
with patch.object(SparkSession.Builder, "getOrCreate", lambda builder: builder._options):
    print(sorted(slipstream.configure(builder).remote("sc://127.0.0.1:1").getOrCreate()))
"""
    assert "['spark.remote', 'spark.ui.enabled']" in run(script, JAVA_HOME="/nowhere")


@pytest.mark.skipif(not IS_SPARK_4, reason="Spark 3.5's Connect server has no authentication")
def test_a_local_connect_server_still_refuses_a_client_without_its_token(run):
    script = """
import os, pytest
from pyspark.sql.connect.client import SparkConnectClient
builder.remote("local").config("spark.connect.grpc.binding.address", "127.0.0.1")
assert "dev.slipstream" in str(slipstream.configure(builder).getOrCreate().sql("DESC FUNCTION embed_text").collect())
del os.environ["SPARK_CONNECT_AUTHENTICATE_TOKEN"]
with pytest.raises(Exception, match="UNAUTHENTICATED"):
    SparkConnectClient("sc://127.0.0.1").get_configs("spark.master")
"""
    run(script)


def test_a_package_that_is_still_zipped_says_so(run, tmp_path):
    with zipfile.ZipFile(tmp_path / "package.whl", "w") as wheel:
        wheel.writestr("slipstream_spark-1.dist-info/METADATA", "Name: slipstream-spark\nVersion: 1\n")
    script = """
import pytest
with pytest.raises(FileNotFoundError, match="--py-files"):
    slipstream.configure(builder).getOrCreate()
"""
    run(script, PYTHONPATH=str(tmp_path / "package.whl"))


@pytest.fixture
def on_yarn(run, tmp_path):
    """Runs a command of this PySpark beside a real YARN, and returns the containers' logs too."""
    servers = Path(os.environ.get("SLIPSTREAM_TEST_TOOLS", ""), "pyspark/lib/python3.12/site-packages/pyspark")
    if os.environ.get("SLIPSTREAM_FULL_TESTS") != "true" or not servers.exists():
        pytest.skip("YARN needs bin/test --full")
    home = Path(pyspark.__file__).parent
    settings = f"spark.yarn.jars local:{home}/jars/*\nspark.executor.instances 1\nspark.pyspark.python {sys.executable}"
    overheads = "spark.driver.memoryOverhead 2g\nspark.executor.memoryOverhead 2g\nspark.yarn.am.memoryOverhead 2g"
    (tmp_path / "spark-defaults.conf").write_text(f"{settings}\n{overheads}\nspark.yarn.stagingDir {tmp_path}")

    def on_yarn(script, *words):
        yarn = [ROOT / "build-support/yarn/with-yarn", "env", "-u", "SPARK_SUBMIT_OPTS", f"SPARK_HOME={home}"]
        output = run(script, *yarn, *words, SPARK_HOME=str(servers), YARN_CACHE=str(tmp_path / "yarn"))
        return output + "".join(log.read_text() for log in tmp_path.glob("yarn/logs/*/containers/*/*/std*"))

    return on_yarn


def test_configure_is_all_that_yarns_client_mode_needs(on_yarn):
    script = 'spark = slipstream.configure(builder).master("yarn").getOrCreate()'
    assert "slipstream_2." in settings_in(on_yarn(script + REPORT, sys.executable))["spark.yarn.dist.jars"]


@pytest.mark.skipif(not IS_SPARK_4, reason="Spark 3.5 needs the jar on each host in cluster mode")
@pytest.mark.parametrize("configured", [False, True])
def test_yarns_cluster_mode_takes_the_two_options_or_configure(on_yarn, configured):
    options = [] if configured else ["--jars", slipstream.jar_path(), "--conf", f"spark.plugins={PLUGIN}"]
    script = f"spark = {'slipstream.configure(builder)' if configured else 'builder'}.getOrCreate()"
    output = on_yarn(script + REPORT, BIN / "spark-submit", "--master", "yarn", "--deploy-mode", "cluster", *options)
    assert settings_in(output)["spark.submit.deployMode"] == "cluster"


def command(*words, **environment):
    variables = {**os.environ, **environment}
    return subprocess.run([BIN / "slipstream", *words], env=variables, capture_output=True, text=True, check=False)


def test_the_command_is_that_of_the_jar_for_this_spark():
    doctor = command("doctor", "--json")
    report = json.loads(doctor.stdout)
    assert doctor.returncode == report["exitCode"]
    assert ("slipstream_2.13-" if IS_SPARK_4 else "slipstream_2.12-") in report["settings"]["spark.jars"]
    assert command("jar").stdout == f"{slipstream.jar_path()}\n"
    assert command("jar", "--shuffle-only").stdout == f"{slipstream.jar_path(shuffle_only=True)}\n"
    assert command("docter").returncode == 2


def test_spark_home_decides_between_the_jars(tmp_path):
    other = "2.12" if IS_SPARK_4 else "2.13"
    (tmp_path / "jars").mkdir()
    (tmp_path / f"jars/scala-library-{other}.1.jar").touch()
    assert f"slipstream_{other}-" in command("jar", SPARK_HOME=str(tmp_path)).stdout


def test_the_command_says_when_there_is_no_java():
    refused = command("doctor", JAVA_HOME="/nowhere")
    assert refused.returncode == 2
    assert "cannot run /nowhere/bin/java" in refused.stderr
