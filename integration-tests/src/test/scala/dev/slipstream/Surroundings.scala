package dev.slipstream

import java.net.ServerSocket
import java.nio.file.{Files, Path, StandardCopyOption}

import scala.jdk.CollectionConverters._
import scala.sys.process.{Process, ProcessLogger}
import scala.util.Using

import dev.slipstream.Sparks.QuickStart
import dev.slipstream.harness.SparkApplication
import dev.slipstream.jobs.faults.Fault

/** What the suites arrange around an application. */
object Surroundings {
  val Java: Path = Path.of(sys.props("java.home"), "bin", "java")
  val MountNamespace: Seq[String] = Seq("unshare", "--map-root-user", "--mount")

  def allows(command: Seq[String]): Boolean =
    Process(command :+ "true").!(ProcessLogger(_ => ())) == 0

  def script(name: String): Path = Path.of(getClass.getResource(s"/$name").toURI)

  def freePort(): Int = Using.resource(new ServerSocket(0))(_.getLocalPort)

  /** With the plugin, and JVMs that start quickly. */
  def shortLived(name: String): SparkApplication =
    Outcome
      .withPlugin(name)
      .set("spark.executor.memory", "1g")
      .set("spark.executor.extraJavaOptions", QuickStart)
      .through(Seq("env", s"SPARK_SUBMIT_OPTS=$QuickStart").asJava)

  implicit final class Arranged(private val application: SparkApplication) extends AnyVal {

    /** Dead executors are replaced, and not asked again for 15 seconds. */
    def losingExecutors(): SparkApplication =
      application
        .set("spark.deploy.maxExecutorRetries", "20")
        .set("spark.shuffle.io.maxRetries", "1")
        .set("spark.shuffle.io.retryWait", "1s")

    /** The script `executor-java` lists the kinds. */
    def withExecutors(kind: String): SparkApplication = {
      val home = application.folder.resolveSibling("executor-java")
      val java = Files.createDirectories(home.resolve("bin")).resolve("java")
      Files.copy(script("executor-java"), java, StandardCopyOption.REPLACE_EXISTING)
      java.toFile.setExecutable(true)
      application
        .set("spark.executorEnv.JAVA_HOME", home.toString)
        .set("spark.executorEnv.SLIPSTREAM_TEST_JAVA", Java.toString)
        .set("spark.executorEnv.SLIPSTREAM_TEST_EXECUTORS", kind)
    }

    /** All that the faults need, and a disk to fill where this host allows one. */
    def forFaults(): SparkApplication = {
      val disk = application.folder.resolve("disk").toString
      if (allows(MountNamespace)) {
        val mount = MountNamespace ++ Seq("bash", script("on-small-disk").toString)
        application
          .through((Seq("env", s"${Fault.DiskVariable}=$disk") ++ mount).asJava)
          .set("spark.local.dir", disk)
          // Or each executor that is killed leaves a copy of all jars there.
          .set("spark.files.useFetchCache", "false")
      }
      withExecutors("hosts")
        .losingExecutors()
        .set(Outcome.Memory, "12m")
        .set("spark.speculation", "true")
        .set("spark.speculation.quantile", "0.5")
        .set("spark.speculation.minTaskRuntime", "2s")
        .set("spark.speculation.efficiency.enabled", "false")
        .set("spark.cleaner.periodicGC.interval", "20s")
    }
  }
}
