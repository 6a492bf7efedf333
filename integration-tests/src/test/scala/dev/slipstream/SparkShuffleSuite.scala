package dev.slipstream

import java.time.Duration

import scala.collection.mutable
import scala.jdk.CollectionConverters._

import org.apache.spark.ShuffleSuite
import org.apache.spark.slipstream.ShuffleSuiteOnSlipstream
import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.harness.SparkApplication

/** Runs [[ShuffleSuiteOnSlipstream]] through `spark-submit`. `bin/test` counts its report. */
class SparkShuffleSuite extends AnyFunSuite {
  test("Spark's ShuffleSuite passes with the plugin on") {
    val cases = classOf[ShuffleSuiteOnSlipstream]
    val application = QuickJvms(Outcome.withPlugin("spark-shuffle-suite"))
    val libraries = ClassPath.jarsNamed("scalatest-", "scalactic_") :+
      ClassPath.of(classOf[ShuffleSuite]) :+
      SparkApplication.ROOT.resolve("integration-tests/target/test-jobs.jar")
    libraries.foreach(application.withJar)
    val output = mutable.Buffer.empty[String]
    val status = application
      .set("spark.test.home", application.folder.toString)
      .run(
        "org.scalatest.tools.Runner",
        ClassPath.of(cases),
        Seq("-s", cases.getName, "-oWD", "-u", "junit-reports").asJava,
        Duration.ofMinutes(15),
        line => { output += line; () }
      )
    info(output.mkString("\n"))
    assert(status == 0, s"(the logs are in ${application.folder})")
    assert(output.contains("All tests passed."))
  }
}
