package dev.slipstream

import java.nio.file.{Files, Path}

import scala.jdk.CollectionConverters._
import scala.jdk.StreamConverters._
import scala.util.Using

import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.Sparks._
import dev.slipstream.Surroundings.{freePort, script}

/** A short application on each Spark, with what it shows of itself live and afterwards. */
class VersionsSuite extends AnyFunSuite {
  private val Browser = Seq("/usr/bin/chromium").find(name => Files.exists(Path.of(name)))
  private val Look = script("look-at-ui").toString

  private def hasBrowser(spark: String) =
    Outcome.isFull && Browser.nonEmpty && Set("3.5", "4.3")(spark)

  private def browserFor(spark: String) =
    s"SLIPSTREAM_TEST_BROWSER=${Browser.filter(_ => hasBrowser(spark)).mkString}"

  private def read(folder: Path, name: String) = Files.readString(folder.resolve(name))

  private def assertTab(page: String): Unit = {
    assert(page.matches("(?s)<!DOCTYPE html>\\s*<html.*</html>\\s*"))
    assert(page.contains("Executor 0 reads 1 by shm"))
    assert("shared memory: [1-9]".r.findFirstIn(page).nonEmpty)
    assert(page.contains("A task ran a model on the CPU"))
    assert(page.contains("<td>5,020</td>"))
  }

  for ((spark, java) <- Seq("3.5" -> 17, "4.0" -> 17, "4.1" -> 17, "4.2" -> 17, "4.3" -> 25)) {
    val name = s"Spark $spark on Java $java"
    lazy val outcome = {
      if (Set("4.1", "4.2")(spark)) Outcome.assumeFull()
      val javaHome = if (java == 17) sys.props("java.home") else tool("java/lib/jvm").toString
      val application = installed(Sparks.application(s"spark-$spark", spark), spark)
        .through(Seq("env", s"JAVA_HOME=$javaHome", browserFor(spark)).asJava)
        .set("spark.ui.enabled", "true")
        .set("spark.ui.port", freePort().toString)
        .set("spark.slipstream.gpu.mode", "off")
        .set("spark.eventLog.enabled", "true")
        .set("spark.eventLog.dir", ".")
        .set("spark.eventLog.compress", "false")
        .set("spark.eventLog.rolling.enabled", "false")
        .set(
          "spark.metrics.conf.*.sink.prometheusServlet.class",
          "org.apache.spark.metrics.sink.PrometheusServlet"
        )
        .set("spark.metrics.conf.*.sink.prometheusServlet.path", "/metrics/prometheus")
      smoke(application, WithModel, s"then=$Look")
    }
    def eventLog = Using.resource(Files.list(outcome.folder)) {
      _.toScala(Seq).filter(_.getFileName.toString.startsWith("app-")).head
    }

    test(s"$name gives the right rows, over shared memory") {
      assert(outcome("spark", "version").startsWith(spark))
      assert(java == 17 || outcome("spark", "version").endsWith(s"Java $java"))
      assertReadByShm(outcome.driverLog)
    }

    test(s"$name gives the answers of the models' own libraries, or says what is amiss") {
      if (spark != "4.3") Outcome.assumeFull()
      val cases = Models.resolveSibling("cases/statements.tsv")
      val ours = installed(local(s"cases-$spark", spark), spark)
      smoke(ours, s"cases=$cases").assertExpectedRows("cases")
    }

    if (Set("4.2", "4.3")(spark)) {
      test(s"$name gives its own scores for nearest-neighbour joins") {
        Outcome.assumeFull()
        val ours = installed(local(s"nearest-$spark", spark), spark)
        smoke(ours, "nearest").assertExpectedRows("nearest")
      }
    }

    test(s"$name has the tab, and the counters in Prometheus and by stage in the event log") {
      assertTab(read(outcome.folder, "tab.html"))
      val totals = read(outcome.folder, "prometheus.txt").linesIterator
      assert(totals.exists(_.matches(".*SlipstreamPlugin_total_model_cpuRows_Value.* 5020")))
      assert(Files.readAllLines(eventLog).asScala.count(_.contains("\"stages\":[{\"id\":")) > 8)
    }

    if (Set("3.5", "4.3")(spark)) {
      test(s"a browser shows the tab of $name, with no error") {
        assume(hasBrowser(spark), "this is for bin/test --full, with Chromium")
        val page = read(outcome.folder, "dom.html")
        assertTab(page)
        assert("""<a [^>]*href="/slipstream/"[^>]*>\s*Slipstream""".r.findFirstIn(page).nonEmpty)
        assert(!read(outcome.folder, "browser.log").contains(":CONSOLE"))
        assert(Files.size(outcome.folder.resolve("tab.png")) > 30000)
      }

      test(s"the History Server of Spark $spark shows the tab, from its store on disk") {
        if (spark == "3.5") Outcome.assumeFull()
        HistoryServer.serving(eventLog, spark, Some(jarFor(spark))) { server =>
          assert(server.page("jobs/").contains("/slipstream/"))
          assertTab(server.page("slipstream/"))
        }
      }

      test(s"the log opens in Spark $spark without our jar") {
        if (spark == "3.5") Outcome.assumeFull()
        HistoryServer.serving(eventLog, spark, None) { server =>
          assert(server.page("jobs/").contains("Completed Jobs"))
          assert(!server.page("jobs/").contains("/slipstream/"))
          assert(server.page("stages/").contains("Smoke.java"))
        }
      }
    }
  }
}
