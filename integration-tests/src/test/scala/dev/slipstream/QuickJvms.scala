package dev.slipstream

import scala.jdk.CollectionConverters._

import dev.slipstream.harness.SparkApplication

/** Tunes an application that loads much code and runs it too briefly to repay optimizing it. */
object QuickJvms {
  private val Options = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m " +
    "-XX:+UseSerialGC -Xms1g -XX:MetaspaceSize=256m"

  def apply(application: SparkApplication): SparkApplication =
    application
      .through(Seq("env", s"SPARK_SUBMIT_OPTS=$Options -Xmx2g").asJava)
      .set("spark.executor.extraJavaOptions", Options)
}
