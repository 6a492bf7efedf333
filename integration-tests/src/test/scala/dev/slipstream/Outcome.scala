package dev.slipstream

import java.nio.file.{Files, Path}
import java.time.Duration

import scala.collection.mutable
import scala.jdk.CollectionConverters._
import scala.jdk.StreamConverters._
import scala.util.Using

import org.scalatest.Assertions._

import dev.slipstream.harness.SparkApplication
import dev.slipstream.jobs.RunJobs

/** What one run of [[RunJobs]] through `spark-submit` printed and logged. */
final class Outcome private (val status: Int, val folder: Path, lines: Seq[String]) {
  private val facts = lines
    .map(_.split("\t", 4))
    .collect { case Array("fact", job, name, value) =>
      (job, name) -> value
    }
    .toMap

  def apply(job: String, fact: String): String = {
    facts.get((job, "failure")).foreach(cause => fail(s"$job failed: $cause"))
    facts.getOrElse(
      (job, fact),
      fail(s"$job reported no $fact. The exit status is $status, and the logs are in $folder")
    )
  }

  def has(job: String, fact: String, value: String): Boolean =
    facts.get((job, fact)).contains(value)

  def number(job: String, fact: String): Long = apply(job, fact).toLong

  /** For a job that knows its own result. */
  def assertExpectedRows(job: String): Unit =
    assert(apply(job, "rows") == apply(job, "expected"), s"(in $job)")

  def total(fact: String): Long = facts.collect { case ((_, `fact`), value) => value.toLong }.sum

  /** The ways by which any bytes were read. */
  def waysRead: Set[String] =
    Set("local", "shm", "verbs", "fabric", "rendezvous", "tcp", "file").filter(way =>
      total(s"shuffle.read.${way}Bytes") > 0
    )

  def driverLog: String = Files.readString(folder.resolve("driver.log"))

  def executorLogs: String = Using.resource(Files.walk(folder.resolve("work"))) {
    _.toScala(Seq).filter(_.endsWith("stderr")).map(Files.readString).mkString
  }
}

object Outcome {
  val Transport = "spark.slipstream.shuffle.transport"
  val Memory = "spark.slipstream.shuffle.memory"
  val AllJobs: Seq[String] = RunJobs.comparable.map(_.name)

  val Target = SparkApplication.ROOT.resolve("integration-tests/target")

  val isFull: Boolean = sys.env.get("SLIPSTREAM_FULL_TESTS").contains("true")

  def assumeFull(): Unit = if (!isFull) cancel("it needs bin/test --full")

  /** In short runs the optimizing compiler takes much of the processor, so only full ones use it. */
  private val JvmOptions =
    "-XX:ReservedCodeCacheSize=256m" + (if (isFull) "" else " -XX:TieredStopAtLevel=1")

  /** What every other outcome is compared with. */
  lazy val stock: Outcome = of(application("stock", ClassArchive.ListingOption), AllJobs)

  private lazy val archiveOption = ClassArchive.option(stock.folder)

  def application(name: String): SparkApplication = application(name, archiveOption)

  private def application(name: String, option: String): SparkApplication =
    new SparkApplication(folderOf(name))
      .through(
        Seq(
          "env",
          s"JDK_JAVA_OPTIONS=$JvmOptions $option",
          s"SPARK_DRIVER_CLASS_PATH=${ClassArchive.SparkJars}"
        ).asJava
      )
      .set("spark.executor.extraClassPath", ClassArchive.SparkJars)
      .withJar(SparkApplication.HARNESS_JAR)
      .set("spark.locality.wait", "0")
      // The default everywhere but on local-cluster.
      .set("spark.shuffle.readHostLocalDisk", "true")
      .set("spark.ui.retainedStages", "10000")

  def folderOf(name: String): Path = Target.resolve("applications").resolve(name)

  def withPlugin(name: String): SparkApplication = application(name).withPlugin()

  def of(
      application: SparkApplication,
      jobs: Seq[String],
      minutes: Long = 10,
      main: AnyRef = RunJobs
  ): Outcome = ofClass(application, main.getClass.getName.stripSuffix("$"), jobs, minutes)

  def ofClass(
      application: SparkApplication,
      mainClass: String,
      arguments: Seq[String],
      minutes: Long
  ): Outcome = {
    val lines = mutable.Buffer.empty[String]
    val status = application.run(
      mainClass,
      Target.resolve("test-jobs.jar"),
      arguments.asJava,
      Duration.ofMinutes(minutes),
      line => { lines += line; () }
    )
    Files.write(application.folder.resolve("output.txt"), lines.asJava)
    new Outcome(status, application.folder, lines.toSeq)
  }
}
