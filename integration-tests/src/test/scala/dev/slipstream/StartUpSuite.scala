package dev.slipstream

import java.nio.file.Files

import scala.jdk.CollectionConverters._

import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.Outcome.{Memory, Transport, stock, withPlugin}
import dev.slipstream.Surroundings.{allows, script, MountNamespace}
import dev.slipstream.harness.SparkApplication
import dev.slipstream.jobs.Job
import dev.slipstream.rdma.engine.RdmaSysfs

/** What the plugin does with settings and hosts that keep it from running as usual. */
class StartUpSuite extends AnyFunSuite {
  private val Sample = "rdd-kryo-plain"

  private def local(name: String) = withPlugin(name).set("spark.master", "local[2]")

  private def succeeding(application: SparkApplication): Outcome = {
    val ours = Outcome.of(application, Seq(Sample))
    assert(ours(Sample, Job.Rows) == stock(Sample, Job.Rows))
    ours
  }

  private def assertStops(application: SparkApplication, message: String): Unit = {
    val ours = Outcome.of(application, Seq(Sample))
    assert(ours.status != 0)
    assert(ours.driverLog.contains(message))
    assert(ours.driverLog.contains("Error initializing SparkContext"))
  }

  test("the off switch leaves Spark's own shuffle, and loads no RDMA or native code") {
    val application = local("off").set("spark.slipstream.shuffle.enabled", "False")
    val ours = succeeding(
      application.through(Seq("env", "SPARK_SUBMIT_OPTS=-Xlog:class+load:file=classes.log").asJava)
    )
    assert(ours(Sample, "manager") == "SortShuffleManager")
    val classes = Files.readString(ours.folder.resolve("classes.log"))
    assert(classes.contains("dev.slipstream.SlipstreamPlugin"))
    assert(
      Seq("dev.slipstream.rdma", "dev.slipstream.natives", "com.sun.jna", "ai.onnxruntime")
        .filter(classes.contains)
        .isEmpty
    )
  }

  test("a set-up that is not handled gets Spark's own shuffle, and the log says why") {
    val ours = succeeding(local("old-protocol").set("spark.shuffle.useOldFetchProtocol", "true"))
    assert(ours(Sample, "manager") == "SortShuffleManager")
    assert(ours.driverLog.contains("Spark's own shuffle runs: spark.shuffle.useOldFetchProtocol"))
  }

  for (first <- Seq(true, false)) {
    test(
      s"the shuffle of a plugin ${if (first) "before" else "after"} ours stays, with no advice"
    ) {
      if (!first) Outcome.assumeFull()
      val plugins = Seq("dev.slipstream.jobs.OtherShuffle", "dev.slipstream.SlipstreamPlugin")
      val listed = (if (first) plugins else plugins.reverse).mkString(",")
      val ours = succeeding(local(s"other-shuffle-$first").set("spark.plugins", listed))
      assert(ours(Sample, "manager") == "OtherShuffleManager")
      assert(ours.driverLog.contains("Slipstream: Another shuffle stayed in charge"))
      assert(
        !"shuffle runs|shuffle ran|would help|have helped".r.unanchored.matches(ours.driverLog)
      )
    }
  }

  test("a cap under the minimum sends output to files, and the driver's log says why") {
    val ours = succeeding(withPlugin("tiny-cap").set(Memory, "1m"))
    assert(ours.waysRead == Set("file"))
    assert(ours.driverLog.contains(s"$Memory is under the minimum of 4 MiB"))
    assert(ours.total("shuffle.write.fileBytes") == ours.total("stage.bytesWritten"))
    assert(ours.driverLog.contains("What would help most: more room for the arena"))
  }

  test("a host with no RDMA card does not load libfabric") {
    val application = withPlugin("no-card")
      .set("spark.master", "local-cluster[1,1,2048]")
      .set("spark.executor.extraJavaOptions", "-Xlog:class+load:stderr")
    assume(!RdmaSysfs.hasCard, "this host has a card")
    val logs = succeeding(application).executorLogs
    val loaded =
      Seq("VerbsProvider", "FabricLibrary").filter(name => logs.contains(s".$name source"))
    assert(loaded == Seq("VerbsProvider"))
  }

  test("a bad value stops the application and names the setting") {
    assertStops(local("bad-value").set(Memory, "lots"), s"Bad value 'lots' for $Memory")
  }

  /** Hides rdma-core in a mount namespace of the application's own. */
  private def withoutRdmaCore(application: SparkApplication): SparkApplication = {
    assume(allows(MountNamespace), "this host allows no mount namespace")
    application.through(
      (MountNamespace ++ Seq("bash", script("without-rdma-core").toString)).asJava
    )
  }

  test("the jar works on a host with no rdma-core") {
    val ours = succeeding(withoutRdmaCore(withPlugin("no-rdma-core")))
    assert(ours.waysRead == Set("local", "shm"))
    assert(ours.executorLogs.contains("RDMA: none, because cannot load the verbs library"))
  }

  test("a named transport that cannot work stops the application with the cause") {
    assertStops(
      withoutRdmaCore(withPlugin("no-verbs").set(Transport, "verbs")),
      s"$Transport=verbs cannot work: cannot load the verbs library"
    )
  }
}
