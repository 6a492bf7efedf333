package dev.slipstream

import scala.annotation.tailrec
import scala.jdk.CollectionConverters._

import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.harness.SparkApplication
import dev.slipstream.jobs.{RandomShuffles, SmallHeapJobs}

/** With a heap of 512 MiB, whatever stock Spark finishes, the plugin finishes. */
class SmallHeapSuite extends AnyFunSuite {
  private val StockTries = 12

  private def small(name: String, master: String): SparkApplication =
    Outcome
      .application(name)
      .through(Seq("env", "SPARK_SUBMIT_OPTS=-Xmx512m").asJava)
      .set("spark.master", master)
      .set("spark.executor.memory", "512m")
      .set("spark.serializer", "org.apache.spark.serializer.KryoSerializer")

  private val jobs =
    SmallHeapJobs.all.map(_.name).filter(Outcome.isFull || _ != "sort-shared-object")

  private lazy val ours = Outcome.of(
    small("small-heap", "local[2]")
      .withPlugin()
      .set(Outcome.Memory, "2g")
      .set("spark.shuffle.compress", "false"),
    jobs
  )

  for (job <- SmallHeapJobs.all.map(_.name)) {
    test(job) {
      if (!jobs.contains(job)) Outcome.assumeFull()
      ours.assertExpectedRows(job)
      assert(ours.number(job, "shuffle.read.localBytes") > 0)
    }
  }

  /** Describes the cases that stock Spark gets right and the plugin does not. */
  private def broken(master: String, mebibytes: Int, all: Seq[String]): Seq[String] = {
    def run(application: SparkApplication, cases: Seq[String]) =
      Outcome.of(application, mebibytes.toString +: cases, minutes = 60, main = RandomShuffles)

    // A case may end its JVM, so those after a failure get a new one.
    @tailrec def from(cases: Seq[String], found: Seq[String], excused: Int): Seq[String] = {
      assert(excused <= all.size / 4, "(so many cases fail on stock Spark that little is tested)")
      val label = s"random-$mebibytes-${cases.size}"
      val ours = run(small(label, master).withPlugin(), cases)
      assert(ours.driverLog.contains("Slipstream's shuffle runs"))
      cases.dropWhile(ours.has(_, "right", "true")) match {
        case name +: rest =>
          // Spark's own sorter misjudges some mixes of sizes, and then runs out of memory by chance.
          val isOurs = (1 to StockTries).forall { _ =>
            run(small(s"$label-stock", master), Seq(name)).has(name, "right", "true")
          }
          val report = Option.when(isOurs)(s"$name; see ${ours.folder}")
          if (!isOurs) info(s"stock Spark fails $name too")
          if (rest.isEmpty) found ++ report
          else from(rest, found ++ report, if (isOurs) excused else excused + 1)
        case _ => found
      }
    }
    from(all, Nil, 0)
  }

  test("random shuffles, with each codec and serializer") {
    assert(broken("local[2]", 24, RandomShuffles.cases(0 until 5)).isEmpty)
  }

  test("random shuffles of up to twice the heap") {
    Outcome.assumeFull()
    assert(broken("local[2]", 1024, RandomShuffles.cases(5 until 25)).isEmpty)
  }

  test("random shuffles between two executors") {
    Outcome.assumeFull()
    assert(broken("local-cluster[2,1,512]", 512, RandomShuffles.cases(25 until 30)).isEmpty)
  }
}
