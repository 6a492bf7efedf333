package dev.slipstream.jobs

import java.nio.file.{Files, Path}
import java.util.concurrent.{Callable, Executors}

import scala.collection.concurrent.TrieMap
import scala.jdk.CollectionConverters._
import scala.jdk.StreamConverters._
import scala.util.{Try, Using}

import org.apache.spark.sql.{DataFrame, Encoders, Row, SparkSession, classic}
import org.apache.spark.sql.catalyst.expressions.{Ascending, SortOrder}
import org.apache.spark.sql.catalyst.plans.logical.Sort
import org.apache.spark.sql.execution.adaptive.AdaptiveSparkPlanHelper
import org.apache.spark.sql.execution.joins.{BroadcastHashJoinExec, ShuffledJoin}

import dev.slipstream.harness.Tpch

/**
 * Runs queries such as `tpch/q1` and `tpcds/q14a`, and writes an [[Answer]] for each. The input
 * folder holds `QUERY.sql` and `tpcds/TABLE.ddl`, and gains the tables that the queries need.
 */
object TpcJobs extends AdaptiveSparkPlanHelper {
  val Queries = "spark.tpc.queries"
  val InputFolder = "spark.tpc.input"
  val AnswerFolder = "spark.tpc.answers"

  private val TpchScale = 0.02

  /** The driver plans one query while the executors run another, and their shuffles mix. */
  private val QueriesAtOnce = 3

  def answerFile(folder: Path, query: String): Path = folder.resolve(s"$query.tsv")

  /** The queries that [[Again]] is to collect. Their shuffles live as long as they do. */
  private val kept = TrieMap.empty[String, DataFrame]

  val Once: Job = Job("tpc")(runAll(_, (_, _) => ()))

  val Keeping: Job = Job("tpc-keeping")(runAll(_, kept.update))

  /** After [[Keeping]], runs each query's last stage again, on output that may have been evicted. */
  val Again: Job = Job("tpc-again") { spark =>
    val answers = Path.of(spark.conf.get(AnswerFolder))
    factsOfEach(kept.keys.toSeq) { query =>
      val first = Answer.read(answerFile(answers, query))
      Map("difference" -> answerOf(kept(query)).differenceFrom(first).mkString)
    }
  }

  val all: Seq[Job] = Seq(Once, Keeping, Again)

  private def runAll(spark: SparkSession, keep: (String, DataFrame) => Unit): Job.Facts = {
    val input = Path.of(spark.conf.get(InputFolder))
    val answers = Path.of(spark.conf.get(AnswerFolder))
    val queries = spark.conf.get(Queries).split(",").toSeq
    val texts = queries.map(query => query -> Files.readString(input.resolve(s"$query.sql"))).toMap
    // A session each, because both have a table called customer.
    val sessions = queries.groupBy(benchmarkOf).map { case (benchmark, own) =>
      benchmark -> withTables(spark.newSession(), input.resolve(benchmark), own.map(texts))
    }
    factsOfEach(queries) { query =>
      val rows = withoutTies(sessions(benchmarkOf(query)).sql(texts(query)))
      answerOf(rows).write(answerFile(answers, query))
      keep(query, rows)
      joinsOf(rows)
    }
  }

  /** One query's failure is a fact of that query, and stops no other. */
  private def factsOfEach(queries: Seq[String])(run: String => Job.Facts): Job.Facts =
    inParallel(queries) { query =>
      Try(run(query))
        .fold(cause => Map("error" -> cause), _ + ("error" -> ""))
        .map { case (fact, value) => s"$query.$fact" -> value }
    }.flatten.toMap

  private def benchmarkOf(query: String): String = query.takeWhile(_ != '/')

  private def withTables(spark: SparkSession, folder: Path, texts: Seq[String]): SparkSession = {
    if (folder.endsWith("tpch")) {
      Tpch.createViews(spark, folder.toString, TpchScale, _ => ())
    } else {
      val words = texts.flatMap(_.split("\\W+")).toSet
      val files = Using.resource(Files.list(folder))(_.toScala(Seq)).map(_.getFileName.toString)
      inParallel(files.collect { case s"$table.ddl" if words(table) => table }) { table =>
        val columns = Files.readString(folder.resolve(s"$table.ddl"))
        TpcdsTables.createView(spark, folder, table, columns)
      }
    }
    // With tables this small, some of the queries' divisors are zero.
    spark.conf.set("spark.sql.ansi.enabled", "false")
    spark
  }

  /** Sorts by all columns last, so that only one order of rows is right, and one cut by LIMIT. */
  private def withoutTies(query: DataFrame): DataFrame = {
    val plan = query.queryExecution.analyzed.transformUp { case sort: Sort =>
      sort.copy(order = sort.order ++ sort.output.map(SortOrder(_, Ascending)))
    }
    val session = query.sparkSession.asInstanceOf[classic.SparkSession]
    new classic.Dataset[Row](session, plan, Encoders.row(plan.schema))
  }

  private def answerOf(query: DataFrame): Answer = {
    val rows = query.collect().toSeq.map(_.toSeq.map(Option(_).fold(Answer.Null)(_.toString)))
    val isOrdered = query.queryExecution.analyzed.exists(_.isInstanceOf[Sort])
    Answer(
      query.schema.map(_.dataType.simpleString),
      if (isOrdered) rows else rows.sortBy(_.mkString("\t"))
    )
  }

  private def joinsOf(query: DataFrame): Job.Facts = {
    val operators = collectWithSubqueries(query.queryExecution.executedPlan) { case any => any }
    Map(
      "shuffledJoins" -> operators.count(_.isInstanceOf[ShuffledJoin]),
      "broadcastJoins" -> operators.count {
        // Spark has no other way to run NOT IN.
        case join: BroadcastHashJoinExec => !join.isNullAwareAntiJoin
        case _                           => false
      }
    )
  }

  private def inParallel[A, B](items: Seq[A])(work: A => B): Seq[B] = {
    val threads = Executors.newFixedThreadPool(QueriesAtOnce)
    val calls = items.map(item => (() => work(item)): Callable[B])
    try threads.invokeAll(calls.asJava).asScala.toSeq.map(_.get)
    finally threads.shutdown()
  }
}
