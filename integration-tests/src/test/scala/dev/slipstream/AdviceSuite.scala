package dev.slipstream

import java.nio.file.Files
import java.util.Properties

import scala.jdk.CollectionConverters._
import scala.util.Using

import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.Sparks._
import dev.slipstream.harness.SparkApplication
import dev.slipstream.rdma.engine.RdmaSysfs

/** Follows the files of `conf/` and the log's advice, as a user would. `YarnSuite` does so on YARN. */
class AdviceSuite extends AnyFunSuite {
  private val Folder = SparkApplication.ROOT.resolve("conf")

  /** With the jar and the script where they are here, and not under `/opt`. */
  private def following(file: String, spark: String = "4.3"): SparkApplication = {
    Outcome.assumeFull()
    val settings = new Properties
    Using.resource(Files.newBufferedReader(Folder.resolve(file)))(settings.load)
    val moved = settings.asScala.view.mapValues {
      _.replace("/opt/slipstream/conf", Folder.toString)
        .replace("/opt/slipstream", jarFor(spark).getParent.toString)
    }
    application(s"conf-$file", spark).withJar(jarFor(spark)).set(moved.toMap.asJava)
  }

  for ((file, spark) <- Seq("one-host.conf" -> "4.3", "spark-3.5.conf" -> "3.5")) {
    test(s"$file gives shared memory") {
      assertReadByShm(smoke(following(file, spark)).driverLog)
    }
  }

  for ((file, transport) <- Seq("roce-infiniband.conf" -> "verbs", "efa.conf" -> "fabric")) {
    test(s"$file stops the application with the cause where there is no such card") {
      assume(!RdmaSysfs.hasCard, "this host has a card")
      val ours = Outcome.ofClass(following(file), "dev.slipstream.smoke.Smoke", Nil, 5)
      assert(ours.status != 0)
      assert(ours.driverLog.contains(s"${Outcome.Transport}=$transport cannot work: "))
    }
  }

  test("gpus.conf has Spark assign the card that its script finds, and runs four tasks on it") {
    val ours = following("gpus.conf")
    val tools = Files.createDirectories(Outcome.Target.resolve("one-card"))
    Files
      .writeString(tools.resolve("nvidia-smi"), "#!/bin/sh\necho GPU-1\n")
      .toFile
      .setExecutable(true)
    ours
      .through(Seq("env", s"PATH=$tools:${sys.env("PATH")}").asJava)
      .set("spark.master", "local-cluster[1,4,1024]")
      .set("spark.cores.max", "4")
      .set("spark.worker.resource.gpu.amount", "1")
      .set("spark.worker.resource.gpu.discoveryScript", Folder.resolve("find-gpus").toString)
    val outcome = smoke(ours, WithModel)
    assert(outcome.executorLogs.contains("on the CPU"))
    assert(
      !(outcome.driverLog + outcome.executorLogs).matches(
        "(?s).*(assigned this executor no|wasted resources).*"
      )
    )
  }

  for ((key, value) <- Seq(Outcome.Memory -> "4m", Outcome.Transport -> "tcp")) {
    test(s"the advice after $key=$value leaves nothing to advise") {
      def start() = following("one-host.conf").set(key, value)
      val advice = "What would help most: (.*)".r.findFirstIn(smoke(start()).driverLog).get
      val options =
        "--conf (\\S+)=(\\w+)".r.findAllMatchIn(advice).map(o => o.group(1) -> o.group(2))
      val log = smoke(start().set(options.toMap.asJava)).driverLog
      assertReadByShm(log)
      assert(log.contains("and 0.0 B to files") && log.contains("No setting of Slipstream's"))
    }
  }
}
