package dev.slipstream

import java.nio.file.Files

import scala.jdk.CollectionConverters._

import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.Sparks._
import dev.slipstream.common.compat.BuildInfo
import dev.slipstream.harness.SparkApplication

/** Beside Apache DataFusion Comet on Spark 4.1, set up as `docs/guide/deployment.md` says. */
class CometSuite extends AnyFunSuite {
  private def beside(name: String, settings: (String, String)*): Outcome = {
    Outcome.assumeFull()
    val comet = SparkApplication.COMET_JAR.toString
    assume(
      Files.exists(SparkApplication.COMET_JAR),
      "it needs Comet, which bin/test --full installs"
    )
    val both = installed(application(name, "4.1"), "4.1")
      .through(Seq("env", s"SPARK_DRIVER_CLASS_PATH=$comet").asJava)
      .set("spark.executor.extraClassPath", comet)
      .set("spark.plugins", s"org.apache.spark.CometPlugin,${BuildInfo.PLUGIN}")
      .set("spark.memory.offHeap.enabled", "true")
      .set("spark.memory.offHeap.size", "1g")
    val ours = smoke(both.set(settings.toMap.asJava), WithModel, s"parquet=${Models.getParent}")
    ours.assertExpectedRows("parquet")
    assert(ours("parquet", "plan").contains("CometFilter"))
    ours
  }

  test("Comet's operators run over our shuffle") {
    val ours = beside("comet-operators", "spark.comet.exec.shuffle.enabled" -> "false")
    assert(!ours("parquet", "plan").matches(".*Comet\\w*Exchange.*"))
    assertReadByShm(ours.driverLog)
  }

  test("Comet's own shuffle stays in charge, and our SQL functions run above it") {
    val manager = "org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager"
    val ours = beside("comet-shuffle", "spark.shuffle.manager" -> manager)
    assert(ours("parquet", "plan").matches(".*Predict.*Comet\\w*Exchange.*"))
    assert(ours.driverLog.contains("Slipstream: Another shuffle stayed in charge"))
  }
}
