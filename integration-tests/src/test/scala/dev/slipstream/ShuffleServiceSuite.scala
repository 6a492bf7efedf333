package dev.slipstream

import java.nio.file.Files

import org.apache.spark.deploy.slipstream.MergingShuffleService
import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.Surroundings._
import dev.slipstream.harness.SparkApplication

/** Spark's external shuffle service runs as a process of its own. */
class ShuffleServiceSuite extends AnyFunSuite {
  private def withService(run: Int => Outcome): Outcome = {
    val port = freePort()
    val target = Files.createDirectories(Outcome.Target.resolve("applications"))
    val service = new ProcessBuilder(
      Java.toString,
      s"@${SparkApplication.ROOT.resolve("build-support/spark-jvm.options")}",
      "-XX:TieredStopAtLevel=1",
      s"-Dspark.shuffle.service.port=$port",
      "-Dspark.shuffle.service.db.enabled=false",
      "-cp",
      sys.props("java.class.path"),
      MergingShuffleService.getClass.getName.stripSuffix("$")
    ).redirectError(target.resolve("shuffle-service.log").toFile).start()
    try {
      assert(service.inputReader.lines.anyMatch(_ == MergingShuffleService.Ready))
      run(port)
    } finally service.destroyForcibly(): Unit
  }

  private lazy val ours = withService { port =>
    val application = shortLived("service")
    Outcome.of(
      application
        .losingExecutors()
        // On its own host, the files of a dead executor are opened with no help from the service.
        .withExecutors("later-hosts")
        .set("spark.shuffle.service.enabled", "true")
        .set("spark.shuffle.service.port", port.toString)
        .set("spark.shuffle.push.enabled", "true")
        .set("spark.shuffle.push.minShuffleSizeToWait", "0")
        .set("spark.serializer", "org.apache.spark.serializer.KryoSerializer")
        // Outside its own tests, Spark pushes only under YARN.
        .set("spark.testing", "true")
        .set("spark.local.dir", application.folder.resolve("local").toString)
        .set("spark.test.home", application.folder.toString),
      Seq(
        "service-all-alive",
        "pushed-all-alive",
        "service-one-lost",
        "pushed-all-lost",
        "pushed-damaged"
      )
    )
  }

  private def assertNoMapRunsAgain(job: String): Unit = {
    ours.assertExpectedRows(job)
    assert(ours.number(job, "mapsRunAgain") == 0)
  }

  for (job <- Seq("service-all-alive", "pushed-all-alive")) {
    test(s"in $job, output is in files too, and one-sided reads carry all of it") {
      assertNoMapRunsAgain(job)
      assert(ours.number(job, "shuffle.write.fileBytes") > 0)
      assert(ours.number(job, "shuffle.read.shmBytes") > 0)
      assert(ours.number(job, "stage.remoteBytes") == 0)
      assert(ours.number(job, "mergedBlocks") == 0)
      assert(ours.number(job, "mergedPartitions") == (if (job.startsWith("pushed")) 4 else 0))
    }
  }

  test("the service serves a lost executor's output, and an arena the rest") {
    assertNoMapRunsAgain("service-one-lost")
    assert(ours.number("service-one-lost", "shuffle.read.tcpBytes") > 0)
    assert(ours.number("service-one-lost", "stage.remoteBytes") > 0)
    assert(ours.number("service-one-lost", "shuffle.read.localBytes") > 0)
  }

  test("with all its writers lost, a pushed shuffle is read from merged blocks") {
    assertNoMapRunsAgain("pushed-all-lost")
    assert(ours.number("pushed-all-lost", "mergedBlocks") > 0)
    assert(ours.number("pushed-all-lost", "shuffle.read.mergedReaders") == 4)
    assert(ours.number("pushed-all-lost", "shuffle.read.fallbacks") == 0)
  }

  test("a merged block that is damaged gives way to the original blocks") {
    assertNoMapRunsAgain("pushed-damaged")
    assert(ours.number("pushed-damaged", "damagedFiles") == 4)
    assert(ours.number("pushed-damaged", "corruptChunks") == 4)
    assert(ours.number("pushed-damaged", "stage.failedTasks") == 0)
  }
}
