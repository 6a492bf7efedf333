package dev.slipstream

import java.nio.file.{Files, Path}

import scala.jdk.StreamConverters._
import scala.util.Using

import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.Sparks.{assertReadByShm, jarFor, QuickStart}
import dev.slipstream.harness.SparkApplication.ROOT
import dev.slipstream.common.compat.BuildInfo

/** PySpark on a real YARN, whose node kills a container that passes its physical or virtual memory. */
class YarnSuite extends AnyFunSuite {
  private val Overhead = "spark.executor.memoryOverhead"

  private final class Run(val driver: String, val executors: String, val containers: String)

  private def conf(settings: String*): Seq[String] = settings.flatMap(Seq("--conf", _))

  private val Plugin = conf(s"spark.plugins=${BuildInfo.PLUGIN}")

  /** A job exits with 0 although executors were killed, so this reads the node's log. */
  private def run(executors: Int, options: Seq[String], arguments: String*): Run = {
    Outcome.assumeFull()
    val conda = Sparks.tool("pyspark")
    val folder = Files.createTempDirectory(Outcome.Target, "yarn")
    val site = Files.createDirectories(folder.resolve("conf"))
    Files.writeString(
      site.resolve("spark-defaults.conf"),
      s"""spark.master yarn
         |spark.ui.enabled false
         |spark.locality.wait 0
         |spark.executor.instances $executors
         |spark.scheduler.minRegisteredResourcesRatio 1
         |spark.scheduler.maxRegisteredResourcesWaitingTime 3min
         |spark.pyspark.python $conda/bin/python
         |spark.driver.extraJavaOptions $QuickStart
         |spark.executor.extraJavaOptions $QuickStart
         |""".stripMargin
    )
    val environment = Map(
      "SPARK_HOME" -> conda.resolve("lib/python3.12/site-packages/pyspark").toString,
      "SPARK_CONF_DIR" -> site.toString,
      "JAVA_HOME" -> sys.props("java.home"),
      "PYSPARK_PYTHON" -> s"$conda/bin/python",
      "YARN_CACHE" -> Outcome.Target.resolve("yarn-cluster").toString
    )
    val submit =
      Seq(s"$ROOT/build-support/yarn/with-yarn", "spark-submit", "--jars", jarFor("4.1").toString)
    val script = Surroundings.script("routes/shuffle_and_linger.py").toString
    val job = Command.run(folder, environment, submit ++ options ++ (script +: arguments): _*)
    assert(job.status == 0 && job.out.linesIterator.contains("right"), s"(see $folder)")
    val logs = Path.of("its logs are in (.*)".r.findFirstMatchIn(job.err).get.group(1))
    val measured = "container-id (\\S+)".r.findAllIn(Files.readString(logs.resolve("memory.log")))
    assert(measured.toSet.size > executors)
    val node = Files.readString(logs.resolve("yarn.log"))
    assert(node.linesIterator.filter(_.contains("beyond the")).toSeq.isEmpty)
    val containers = Using.resource(Files.walk(logs)) {
      _.toScala(Seq).filter(_.endsWith("stderr")).map(Files.readString).mkString
    }
    new Run(job.out + job.err, containers, Files.readString(logs.resolve("memory.log")))
  }

  test("an executor's size does not grow with its neighbours' arenas") {
    val sizes = conf("spark.executor.memory=512m", s"$Overhead=1536m", s"${Outcome.Memory}=864m")
    val ours = run(3, Plugin ++ sizes)
    assert("cap of 864 MiB".r.findAllIn(ours.executors).size == 3)
    assertReadByShm(ours.driver)
  }

  test(
    "default containers with the shuffle service run our shuffle, and outlast a killed executor"
  ) {
    // As between hosts, the service sends the other executor's files.
    val service =
      conf("spark.shuffle.service.enabled=true", "spark.shuffle.readHostLocalDisk=false")
    val ours = run(2, Plugin ++ service, "--kill")
    assert(ours.driver.contains("no map ran again"))
    assert(
      "wrote 0.0 B to memory and [1-9][0-9.]+ MiB to files, and read [1-9].* by files on the host, .* by TCP".r.unanchored
        .matches(ours.driver)
    )
    assert("Lost executor (\\d+)".r.findAllIn(ours.driver).toSet.size == 1)
    assert(!ours.executors.contains("The arena has a cap"))
    assert(!ours.driver.linesIterator.exists(_.matches(".*Slipstream: .*(service|--conf).*")))
  }

  test("one setting gives a container its arena, whole") {
    val ours = run(2, Plugin ++ conf(s"${Outcome.Memory}=1g"))
    assert("cap of 1024 MiB".r.findAllIn(ours.executors).size == 2)
    // 1 GiB of heap, 384 MiB of overhead and the arena, rounded up by YARN.
    assert("of 3 GB physical memory".r.findAllIn(ours.containers).nonEmpty)
    assertReadByShm(ours.driver)
  }

  test("a container has no arena until a size is named, and the advice names one that holds all") {
    val plain = Plugin ++ conf("spark.executor.memory=2g", s"$Overhead=1g")
    val before = run(2, plain)
    assert(!before.executors.contains("The arena has a cap"))
    assert(
      "wrote 0.0 B to memory and [1-9][0-9.]+ MiB to files".r.unanchored.matches(before.driver)
    )
    val advice = "What would help most: (.*), since".r.findFirstMatchIn(before.driver).get.group(1)
    val after = run(2, plain ++ advice.split(" "))
    assert(after.driver.contains("MiB to memory and 0.0 B to files"))
    assert(after.driver.contains("No setting of Slipstream's would have helped much."))
  }

  test("conf/yarn.conf gives PySpark 4 GiB, and keeps the site's own settings") {
    val ours = run(2, Seq("--properties-file", s"$ROOT/conf/yarn.conf", "--load-spark-defaults"))
    assert("cap of 4096 MiB".r.findAllIn(ours.executors).size == 2)
    assertReadByShm(ours.driver)
  }

  test("an executor of a resource profile sizes its arena by that profile's overhead") {
    val elastic = conf(
      "spark.dynamicAllocation.enabled=true",
      "spark.dynamicAllocation.maxExecutors=1",
      s"$Overhead=2g",
      s"${Outcome.Memory}=1g"
    )
    val ours = run(1, Plugin ++ elastic, "--profile")
    assert(ours.executors.contains("cap of 1024 MiB"))
    assert(ours.executors.contains("cap of 672 MiB"))
  }
}
