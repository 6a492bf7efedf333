package dev.slipstream

import java.nio.file.{FileSystems, Files, Path}

import scala.jdk.StreamConverters._
import scala.util.Using

import org.apache.spark.sql.TPCDSSchema
import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.harness.SparkApplication
import dev.slipstream.jobs.{Answer, Job, TpcJobs}

/**
 * TPC-H and TPC-DS, with every join shuffled, against the rows of stock Spark. This checks results,
 * and is no TPC benchmark. The texts come from Spark's tests jar, and the data from Trino's
 * generators.
 *
 * `SLIPSTREAM_TPC_QUERIES='tpcds/q6[0-9]'` chooses the queries by a regular expression.
 */
class TpcSuite extends AnyFunSuite {
  import TpcSuite._

  private val roomy = new Run("roomy", "2g", TpcJobs.Once)
  private val small = new Run("small", "4m", TpcJobs.Keeping, TpcJobs.Again)

  for (run <- Seq(roomy, small)) {
    for (query <- chosen) {
      test(s"${run.name} cap: $query gives stock Spark's rows") {
        assert(run.fact(query, "error") == "")
        assert(run.answer(query).differenceFrom(stockAnswer(query)).isEmpty)
        assert(run.fact(query, "broadcastJoins") == "0")
      }
    }

    test(s"${run.name} cap: Slipstream wrote and read every byte, and no task failed") {
      val ours = run.outcome
      val written = ours.total("shuffle.write.memoryBytes") + ours.total("shuffle.write.fileBytes")
      val read = ours.waysRead.toSeq.map(way => ours.total(s"shuffle.read.${way}Bytes")).sum
      assert(chosen.map(run.fact(_, "shuffledJoins").toInt).sum >= chosen.size)
      assert(written == ours.total("stage.bytesWritten"))
      assert(read == ours.total("stage.localBytes") + ours.total("stage.remoteBytes"))
      assert(ours.total("stage.failedTasks") == 0)
    }
  }

  test("roomy cap: all goes through the arena and shared memory") {
    assert(roomy.outcome.total("shuffle.write.fileBytes") == 0)
    assert(roomy.outcome.total("shuffle.evictedBytes") == 0)
    assert(roomy.outcome.total("shuffle.read.fallbacks") == 0)
    assert(roomy.outcome.waysRead == Set("local", "shm"))
  }

  test("small cap: output is evicted, and is read from shared memory and from files") {
    assert(small.outcome.total("shuffle.evictedBytes") > 0)
    assert(Set("local", "shm", "file").subsetOf(small.outcome.waysRead))
  }

  test("small cap: each query's last stage gives the same rows after all the others have run") {
    val again = TpcJobs.Again.name
    for (query <- chosen; fact <- Seq("error", "difference")) {
      assert(small.outcome(again, s"$query.$fact") == "", s"(in $query)")
    }
    assert(small.outcome.number(again, "shuffle.read.fileBytes") > 0)
  }

  test("stock Spark finds data for every query, so none compares nothing") {
    assert(chosen.filterNot(stockAnswer(_).hasData).isEmpty)
  }

  test("all 22 queries of TPC-H and 83 of TPC-DS are compared") {
    if (chosen != all) cancel("it needs bin/test --full")
    assert(chosen.count(_.startsWith("tpch/")) == 22)
    assert(chosen.count(_.startsWith("tpcds/")) == 83)
  }
}

private object TpcSuite extends TPCDSSchema {

  /** Anti, semi and outer joins, a rollup, windows, a union, and sums of doubles. */
  private val Quick = "tpch/q(13|18|21)|tpcds/q(36|39a|51|76|97)"

  /** These find no rows in tables so small. */
  private val WithoutData =
    "tpcds/q(8|23a|23b|24a|24b|25|29|31|32|37|38|41|58|64|78|82|85|90|91|92)"

  /** The tables and stock Spark's answers are made once, and stay here until `bin/test` starts. */
  private val Input = Outcome.folderOf("tpc-input")
  private val StockAnswers = Input.resolve("answers")

  /** Read as a file: on an application's class path, this jar's services would load. */
  private val texts: Map[String, String] =
    Using.resource(FileSystems.newFileSystem(ClassPath.of(classOf[TPCDSSchema]))) { jar =>
      Seq("tpch", "tpcds")
        .flatMap(folder => Using.resource(Files.list(jar.getPath(folder)))(_.toScala(Seq)))
        .map(file => file.toString.stripSuffix(".sql") -> Files.readString(file))
        .toMap
    }

  val all: Seq[String] = texts.keys.filterNot(_.matches(WithoutData)).toSeq.sorted

  val chosen: Seq[String] = {
    val full = sys.env.get("SLIPSTREAM_FULL_TESTS").contains("true")
    all.filter(_.matches(sys.env.getOrElse("SLIPSTREAM_TPC_QUERIES", if (full) ".*" else Quick)))
  }

  private lazy val stockErrors: Map[String, String] = {
    val files = texts.map { case (query, text) => s"$query.sql" -> text } ++
      tableColumns.map { case (table, columns) => s"tpcds/$table.ddl" -> columns }
    for ((name, text) <- files) {
      Files.createDirectories(Input.resolve(name).getParent)
      Files.writeString(Input.resolve(name), text)
    }
    val missing = chosen.filterNot(query => Files.exists(TpcJobs.answerFile(StockAnswers, query)))
    // One process and fixed plans are the cheapest way to the rows, which depend on neither.
    val application = Outcome
      .application("tpc-stock")
      .set("spark.master", "local[2]")
      .set("spark.sql.adaptive.enabled", "false")
    lazy val stock = submit(application, Seq(TpcJobs.Once), missing, StockAnswers)
    missing.map(query => query -> stock(TpcJobs.Once.name, s"$query.error")).toMap
  }

  def stockAnswer(query: String): Answer = {
    stockErrors.get(query).filter(_.nonEmpty).foreach(cause => sys.error(s"stock Spark: $cause"))
    Answer.read(TpcJobs.answerFile(StockAnswers, query))
  }

  /** One application with the plugin, on two executors. */
  final class Run(val name: String, cap: String, jobs: Job*) {
    private def application = Outcome
      .withPlugin(s"tpc-$name")
      .set(Outcome.Memory, cap)
      .set("spark.sql.autoBroadcastJoinThreshold", "-1")
      // Finished shuffles are freed only when the driver collects its garbage.
      .set("spark.cleaner.periodicGC.interval", "30s")
    private val answers = Outcome.folderOf(s"tpc-$name").resolve("answers")

    lazy val outcome: Outcome = {
      // Stock Spark goes first, and writes the tables.
      stockErrors: Unit
      submit(application, jobs, chosen, answers)
    }

    def fact(query: String, name: String): String = outcome(jobs.head.name, s"$query.$name")

    def answer(query: String): Answer = Answer.read(TpcJobs.answerFile(answers, query))
  }

  private def submit(
      application: SparkApplication,
      jobs: Seq[Job],
      queries: Seq[String],
      answers: Path
  ): Outcome = {
    QuickJvms(application)
      .withJar(ClassPath.of(classOf[io.trino.tpcds.Table]))
      .set(TpcJobs.Queries, queries.mkString(","))
      .set(TpcJobs.InputFolder, Input.toString)
      .set(TpcJobs.AnswerFolder, answers.toString)
      .set("spark.sql.shuffle.partitions", "4")
      .set("spark.sql.codegen.cache.maxEntries", "2000")
      // AQE describes the plan again after each stage.
      .set("spark.sql.ui.explainMode", "simple")
      .set("spark.sql.maxPlanStringLength", "100")
      .set("spark.sql.ui.retainedExecutions", "10")
    Outcome.of(application, jobs.map(_.name), minutes = 30)
  }
}
