package dev.slipstream

import java.io.{BufferedReader, InputStreamReader}
import java.nio.charset.StandardCharsets.UTF_8
import java.util.concurrent.TimeUnit

import scala.sys.process.{Process, ProcessLogger}
import scala.util.Try

import org.scalatest.Assertions.assume
import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.Outcome.{Memory, Transport, stock}
import dev.slipstream.harness.SparkApplication
import dev.slipstream.jobs.Job

/** The shuffle and the link command on libfabric's tcp provider. */
class FabricSuite extends AnyFunSuite {
  private val Rdma = "spark.slipstream.rdma"

  private def application(name: String) = {
    FabricSuite.assumeProvider()
    Outcome
      .withPlugin(name)
      .set(Transport, "fabric")
      .set(s"$Rdma.fabricProvider", "tcp")
      .set("spark.slipstream.shuffle.peerTimeout", "60s")
  }

  private def equalToStock(application: SparkApplication, quickJobs: String*): Outcome = {
    val jobs = if (Outcome.isFull) Outcome.AllJobs else quickJobs
    val ours = Outcome.of(application, jobs)
    for (job <- jobs) assert(ours(job, Job.Rows) == stock(job, Job.Rows), s"($job)")
    assert(ours.total("stage.failedTasks") == 0)
    ours
  }

  test("with the smallest cap, memory is read one-sidedly and files come by rendezvous") {
    val ours = equalToStock(
      application("fabric-small-cap").set(Memory, "4m"),
      "rdd-kryo-plain",
      "rdd-java-skew",
      "rdd-kryo-huge-records",
      "sql-plain",
      "aqe-rebalance"
    )
    assert(ours.waysRead == Set("local", "file", "fabric", "rendezvous"))
    assert(ours.total("shuffle.read.rendezvousBytes") > 1000000)
    assert(
      ours.total("stage.remoteBytes") ==
        ours.total("shuffle.read.fabricBytes") + ours.total("shuffle.read.rendezvousBytes")
    )
    for (name <- Seq("eagerMessages", "rendezvousMessages", "rendezvousReads", "acknowledgements"))
      assert(ours.total(s"rdma.$name") > 0, s"($name)")
  }

  test("with a roomy cap, datagrams and authentication, one-sided reads carry everything") {
    val roomy = equalToStock(
      application("fabric-datagram")
        .set(s"$Rdma.connection", "datagram")
        .set("spark.authenticate", "true")
        .set("spark.authenticate.secret", "for this test")
        .through(java.util.List.of("env", "_SPARK_AUTH_SECRET=for this test")),
      "rdd-kryo-skew",
      "rdd-java-many-reducers"
    )
    assert(roomy.waysRead == Set("local", "fabric"))
    assert(roomy.total("rdma.eagerMessages") == 0)
  }

  test("the bare jar's link command times a link, and a read allocates nothing") {
    FabricSuite.assumeProvider()
    def link(side: String, options: String*) =
      Seq(s"${sys.props("java.home")}/bin/java", "-jar", SparkApplication.pluginJar.toString) ++
        Seq(
          "link",
          side,
          "127.0.0.1",
          "--transport",
          "fabric",
          "--fabric-provider",
          "tcp"
        ) ++ options
    val server = new java.lang.ProcessBuilder(link("server", "--tcp-port", "0"): _*).start()
    try {
      val waiting = new BufferedReader(new InputStreamReader(server.getInputStream, UTF_8))
      val port = waiting.readLine().split(" ").last
      val printed = Process(link("client", "--tcp-port", port, "--sizes", "8,64k")).!!
      val rows = printed.linesIterator
        .map(_.trim.split(" +").flatMap(_.toDoubleOption))
        .filter(_.length == 4)
        .toSeq
      assert(rows.map(_.head) == Seq(8, 65536), printed)
      // The smallest object has 16 bytes.
      assert(rows.forall(row => row(1) > 0 && row(3) < 8), printed)
      assert(printed.contains("The link works"))
      assert(server.waitFor(1, TimeUnit.MINUTES) && server.exitValue == 0)
    } finally server.destroyForcibly(): Unit
  }
}

object FabricSuite {
  def assumeProvider(): Unit = assume(
    Try(Process("fi_info -p tcp").!(ProcessLogger(_ => ()))).toOption.contains(0),
    "it needs libfabric and its fi_info"
  ): Unit
}
