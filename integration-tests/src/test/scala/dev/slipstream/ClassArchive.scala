package dev.slipstream

import java.nio.file.{Files, Path}

import scala.jdk.StreamConverters._
import scala.sys.process._
import scala.util.Using

import dev.slipstream.harness.SparkApplication

/**
 * A class data sharing archive of Spark's own jars. Loading those is a third of a short
 * application's time. A JVM ignores the archive unless those jars start its class path.
 */
object ClassArchive {
  val SparkJars = s"${SparkApplication.SPARK_JARS}/*"

  /** Has each JVM list its classes in its own working folder. */
  val ListingOption = "-XX:DumpLoadedClassList=loaded.classes"

  /** Made once for each build, from the lists that an application has left in `training`. */
  def option(training: => Path): String = {
    val archive = SparkApplication.SPARK_JARS.resolveSibling("spark.jsa")
    if (!Files.exists(archive)) {
      val lists =
        Using.resource(Files.walk(training))(_.toScala(Seq).filter(_.endsWith("loaded.classes")))
      // The JVM of an executor that was killed may have left half a line.
      val lines = lists.flatMap(Files.readString(_).split("\n", -1).init).distinct
      val all = Files.writeString(training.resolve("all.classes"), lines.mkString("", "\n", "\n"))
      Seq(
        s"${sys.props("java.home")}/bin/java",
        s"@${SparkApplication.ROOT}/build-support/spark-jvm.options",
        "-Xshare:dump",
        s"-XX:SharedClassListFile=$all",
        s"-XX:SharedArchiveFile=$archive",
        "-cp",
        SparkJars
      ).!!(ProcessLogger(_ => ())): Unit
    }
    s"-XX:SharedArchiveFile=$archive"
  }
}
