package dev.slipstream

import scala.jdk.CollectionConverters._

import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.Outcome.{stock, Transport}
import dev.slipstream.Surroundings.Arranged
import dev.slipstream.jobs.Job

/**
 * Eight executors in network namespaces, on libfabric's tcp provider. Each has one link for Spark
 * and one for the fabric, which a job cuts.
 */
class EightHostsSuite extends AnyFunSuite {
  private val NetworkNamespace = Seq("unshare", "--map-root-user", "--net")
  private val ordinary =
    Seq("rdd-kryo-skew", "rdd-java-many-reducers", "sql-plain", "aqe-rebalance")

  for (connection <- Seq("managed", "datagram")) {
    lazy val ours = {
      Outcome.assumeFull()
      val networks =
        NetworkNamespace ++ Seq("bash", Surroundings.script("on-two-networks").toString)
      assume(Surroundings.allows(networks), "it needs network namespaces with bridges")
      FabricSuite.assumeProvider()
      val application = Surroundings
        .shortLived(s"eight-hosts-$connection")
        .through(networks.asJava)
        .withExecutors("networks")
        .set("spark.master", "local-cluster[8,1,1024]")
        .set(Transport, "fabric")
        .set(Outcome.Memory, "128m")
        .set("spark.slipstream.rdma.fabricProvider", "tcp")
        .set("spark.slipstream.rdma.device", "fabric")
        .set("spark.slipstream.rdma.connection", connection)
      Outcome.of(application, ("all-to-all" +: ordinary) :+ "cut-link", 20)
    }

    test(s"$connection: all read each other one-sidedly, and give stock Spark's rows") {
      ours.assertExpectedRows("all-to-all")
      for (job <- ordinary) assert(ours(job, Job.Rows) == stock(job, Job.Rows), s"($job)")
      for (job <- "all-to-all" +: ordinary) {
        assert(ours.number(job, "shuffle.read.fabricBytes") > 0, s"($job)")
        assert(ours.number(job, "shuffle.read.tcpBytes") == 0, s"($job)")
      }
      assert(ours.number("all-to-all", "rdma.connections") == 2 * 8 * 7)
    }

    test(s"$connection: a link that is cut in mid-read costs no row, task or other connection") {
      ours.assertExpectedRows("cut-link")
      assert(ours.total("stage.failedTasks") == 0)
      assert(ours.number("cut-link", "shuffle.read.tcpBytes") > 0)
      assert(ours.number("cut-link", "shuffle.read.fabricBytes") >= 7 * 6 * (3L << 20))
      // At most the seven that the cut executor reads, and the seven that read it.
      assert(ours.number("cut-link", "shuffle.read.fallbacks") <= 14)
    }
  }
}
