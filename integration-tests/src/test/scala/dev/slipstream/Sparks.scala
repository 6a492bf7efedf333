package dev.slipstream

import java.nio.file.{Files, Path}

import scala.jdk.CollectionConverters._

import org.scalatest.Assertions._

import dev.slipstream.harness.SparkApplication
import dev.slipstream.common.compat.BuildInfo

/** The versions of Spark and Java that `bin/test` installs, and the application that runs on all. */
object Sparks {
  val Tools: Path = SparkApplication.TOOLS
  val Models: Path = SparkApplication.ROOT.resolve("gpu-exec/src/test/resources/models")
  val WithModel = s"models=${Models.getParent}"
  val QuickStart = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"

  def tool(name: String): Path = {
    if (!Files.exists(Tools.resolve(name)))
      cancel(s"needs $name in $Tools, which bin/test installs")
    Tools.resolve(name)
  }

  def jars(spark: String): Path =
    if (spark == "4.3") SparkApplication.SPARK_JARS
    else tool(s"spark-$spark/jars")

  def jarFor(spark: String): Path = {
    val jar = SparkApplication.pluginJar(if (spark == "3.5") "2.12" else "2.13")
    if (!Files.exists(jar)) cancel("needs the jar that -Pspark-3.5 builds")
    jar
  }

  /** With no plugin yet. */
  def application(name: String, spark: String, javaOptions: String = ""): SparkApplication =
    new SparkApplication(Outcome.folderOf(name))
      .set("spark.master", "local-cluster[2,1,1024]")
      .set("spark.executor.memory", "1g")
      .set("spark.locality.wait", "0")
      .set("spark.scheduler.minRegisteredResourcesRatio", "1")
      .set("spark.cores.max", "2")
      .set("spark.shuffle.readHostLocalDisk", "true")
      .set("spark.executor.extraJavaOptions", s"$QuickStart $javaOptions")
      .through(
        Seq(
          "env",
          s"SPARK_JARS=${jars(spark)}",
          s"SPARK_SUBMIT_OPTS=$QuickStart $javaOptions"
        ).asJava
      )

  def local(name: String, spark: String, javaOptions: String = ""): SparkApplication =
    application(name, spark, javaOptions).set("spark.master", "local[2]")

  /** Adds what the docs say that this Spark needs. */
  def installed(application: SparkApplication, spark: String): SparkApplication = {
    application.withJar(jarFor(spark)).set("spark.plugins", BuildInfo.PLUGIN)
    if (spark == "3.5") {
      application
        .set("spark.shuffle.manager", BuildInfo.SHUFFLE_MANAGER)
        .set("spark.executor.extraClassPath", jarFor(spark).toString)
    }
    application
  }

  /** Runs `Smoke`, and checks its rows. */
  def smoke(application: SparkApplication, arguments: String*): Outcome = {
    val outcome = Outcome.ofClass(application, "dev.slipstream.smoke.Smoke", arguments, 5)
    Seq("combine", "plain", "join").foreach(outcome.assertExpectedRows)
    if (arguments.contains(WithModel))
      Seq("model", "encoder", "nearest_join").foreach(outcome.assertExpectedRows)
    assert(outcome.status == 0)
    outcome
  }

  def assertReadByShm(log: String): Unit = assert(
    log.linesIterator
      .exists(_.matches(".*Slipstream: The shuffle wrote .* by shared memory\\.")),
    log.linesIterator.filter(_.matches(".*(Slipstream|WARN|ERROR).*")).mkString("\n", "\n", "")
  )
}
