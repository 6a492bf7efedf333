package dev.slipstream

import java.nio.file.{Files, Path}

import scala.jdk.StreamConverters._
import scala.util.Using

import org.scalatest.BeforeAndAfterAll
import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.Sparks.{assertReadByShm, jarFor, Models, QuickStart}
import dev.slipstream.Surroundings.{freePort, script}
import dev.slipstream.harness.SparkApplication
import dev.slipstream.common.compat.BuildInfo

/** A user's ways in, with conda-forge's whole Spark and a standalone master with two workers. */
class RoutesSuite extends AnyFunSuite with BeforeAndAfterAll {
  private val Model = Models.resolve("linear-regression/model.onnx").toString
  private val Plugin = Seq("--conf", s"spark.plugins=${BuildInfo.PLUGIN}")
  private val Distinct = "SELECT count(DISTINCT id) FROM range(0, 12345, 1, 6)"
  private var daemons = List.empty[Daemon]

  private lazy val folder = Files.createTempDirectory(Outcome.Target, "routes")
  private lazy val conda = Sparks.tool("pyspark")
  private lazy val home = conda.resolve("lib/python3.12/site-packages/pyspark")

  private lazy val environment = {
    val conf = Files.createDirectories(folder.resolve("conf"))
    Files.copy(
      SparkApplication.ROOT.resolve("build-support/log4j2.properties"),
      conf.resolve("log4j2.properties")
    )
    Files.writeString(
      conf.resolve("spark-defaults.conf"),
      s"""spark.ui.enabled false
         |spark.locality.wait 0
         |spark.cores.max 2
         |spark.scheduler.minRegisteredResourcesRatio 1
         |spark.driver.extraJavaOptions $QuickStart
         |spark.executor.extraJavaOptions $QuickStart
         |spark.slipstream.shuffle.memory 256m
         |""".stripMargin
    )
    Map(
      "SPARK_HOME" -> home.toString,
      "SPARK_CONF_DIR" -> conf.toString,
      "SPARK_LOCAL_IP" -> "127.0.0.1",
      "JAVA_HOME" -> sys.props("java.home"),
      "PYSPARK_PYTHON" -> conda.resolve("bin/python").toString,
      "PATH" -> s"$home/bin:${sys.env("PATH")}"
    )
  }

  private def start(name: String, words: String*): Daemon = {
    daemons ::= new Daemon(folder.resolve(s"$name.log"), environment, words)
    daemons.head
  }

  private lazy val master = {
    Outcome.assumeFull()
    val port = freePort().toString
    val launch = Seq(s"$home/bin/spark-class")
    val local = Seq("--host", "127.0.0.1", "--webui-port", "0")
    start(
      "master",
      launch ++ Seq("org.apache.spark.deploy.master.Master", "--port", port) ++ local: _*
    )
    for (name <- Seq("worker-1", "worker-2")) {
      val options =
        Seq("--cores", "1", "--memory", "1g", "--work-dir", folder.resolve(name).toString)
      val worker = launch ++ Seq("org.apache.spark.deploy.worker.Worker") ++ local ++ options
      start(name, worker :+ s"spark://127.0.0.1:$port": _*)
    }
    Seq("--master", s"spark://127.0.0.1:$port")
  }

  private def withJars = master ++ Plugin ++ Seq("--jars", jarFor("4.1").toString)

  private def succeeding(more: Map[String, String], words: Seq[String]): Command = {
    val command = Command.run(folder, environment ++ more, words: _*)
    assert(command.status == 0, command.out.takeRight(2000) + command.err.takeRight(4000))
    command
  }

  private def spark(tool: String, words: Seq[String]) =
    succeeding(Map.empty, s"$home/bin/$tool" +: words)

  override def afterAll(): Unit = daemons.foreach(_.close())

  test("PySpark, with Python functions after a shuffle") {
    val job =
      spark("spark-submit", withJars ++ Seq(script("routes/udf_after_shuffle.py").toString, Model))
    assert(job.out.linesIterator.contains("right"))
    assertReadByShm(job.out + job.err)
  }

  test("spark-shell, with a class of the shell's own in the shuffle") {
    val lines = Files.writeString(
      folder.resolve("shell.scala"),
      """case class Key(n: Int)
        |println("found " + sc.parallelize(1 to 9000, 6).map(n => (n % 3, Key(n))).groupByKey(4).flatMap(_._2).map(_.n).sum())
        |sc.setLogLevel("INFO")
        |""".stripMargin
    )
    val shell = spark("spark-shell", withJars ++ Seq("-I", lines.toString))
    assert(shell.out.contains("found 4.05045E7"))
    assertReadByShm(shell.out + shell.err)
  }

  test("spark-sql, beside another plugin and another SQL extension") {
    val jars = Seq(jarFor("4.1"), Outcome.Target.resolve("test-jobs.jar")).mkString(",")
    val others = Seq(
      s"spark.plugins=dev.slipstream.jobs.OtherPlugin,${BuildInfo.PLUGIN}",
      "spark.sql.extensions=dev.slipstream.jobs.OtherExtensions"
    ).flatMap(Seq("--conf", _))
    val query =
      s"SELECT other_answer(), ($Distinct), round(onnx_predict('$Model', array_repeat(0, 6)) * 0)"
    val sql = spark("spark-sql", master ++ others ++ Seq("--jars", jars, "-e", query))
    assert(sql.out.contains("the other plugin runs") && sql.out.contains("42\t12345\t"))
    assertReadByShm(sql.out + sql.err)
  }

  test("from Spark's jars folder") {
    val copy =
      Files.createDirectories({ Outcome.assumeFull(); folder }.resolve("spark/jars")).getParent
    val jars = Using.resource(Files.list(home.resolve("jars")))(_.toScala(Seq)) :+ jarFor("4.1")
    jars.foreach(jar =>
      Files.createSymbolicLink(copy.resolve("jars").resolve(jar.getFileName), jar)
    )
    Files.createSymbolicLink(copy.resolve("bin"), home.resolve("bin"))
    Files.createFile(copy.resolve("RELEASE"))
    val words = Seq(s"$copy/bin/spark-sql", "--master", "local-cluster[2,1,1024]", "-e", Distinct)
    val sql = succeeding(Map("SPARK_HOME" -> copy.toString), words ++ Plugin)
    assert(sql.out.contains("12345"))
    assertReadByShm(sql.out + sql.err)
  }

  test("Spark Connect, with two sessions") {
    val port = freePort()
    val options = Seq(
      s"spark.connect.grpc.binding.port=$port",
      "spark.connect.grpc.binding.address=127.0.0.1"
    ).flatMap(Seq("--conf", _))
    val server = Seq("--class", "org.apache.spark.sql.connect.service.SparkConnectServer")
    Using.resource(
      start("connect", s"$home/bin/spark-submit" +: (withJars ++ options ++ server): _*)
    ) { daemon =>
      val client = Seq(environment("PYSPARK_PYTHON"), script("routes/two_sessions.py").toString)
      val direct = Map("no_proxy" -> "127.0.0.1")
      assert(
        succeeding(direct, client ++ Seq(s"sc://127.0.0.1:$port", Model)).out.contains("right")
      )
      daemon.stopGently()
      assertReadByShm(daemon.output)
    }
  }

  test("the benchmark, on a user's cluster") {
    val out = folder.resolve("benchmark")
    val benchmark = SparkApplication.ROOT.resolve("benchmarks/target/benchmarks.jar")
    assume(Files.exists(benchmark), "the benchmark is not built")
    succeeding(
      Map.empty,
      Seq(s"${sys.props("java.home")}/bin/java", s"-Dslipstream.root=${SparkApplication.ROOT}") ++
        Seq(
          "-cp",
          s"$benchmark:${SparkApplication.HARNESS_JAR}:${SparkApplication.SPARK_JARS}/*",
          "dev.slipstream.benchmarks.Benchmark"
        ) ++
        master ++ Seq("--scale", "0.02", "--out", out.toString, "wide")
    )
    val results = new com.fasterxml.jackson.databind.ObjectMapper()
      .readTree(out.resolve("results.json").toFile)
      .get("results")
    val ours =
      (0 until results.size).map(results.get).filter(_.get("contender").asText == "Slipstream")
    assert(ours.map(_.at("/metrics/records").asLong) == Seq(20 * 5000L))
    assert(ours.head.at("/metrics/shuffle.read.shmBytes").asLong > 0)
    assert(Files.readString(out.resolve("results.svg")).contains("wide: 1000x2500"))
  }

  /** This user's Maven repository but for our group, in a home of its own. */
  private def freshHome(): Path = {
    val real = Path.of(sys.props("user.home"), ".m2/repository")
    val fresh = Files.createDirectories(folder.resolve("home/.m2/repository/dev")).getParent
    for (
      level <- Seq(real, real.resolve("dev"));
      entry <- Using.resource(Files.list(level))(_.toScala(Seq))
    ) {
      val name = real.relativize(entry)
      if (!Set("dev", "dev/slipstream")(name.toString))
        Files.createSymbolicLink(fresh.resolve(name), entry)
    }
    folder.resolve("home")
  }

  private def commandsOf(page: String): Seq[String] = {
    val text = Files.readString(SparkApplication.ROOT.resolve(s"docs/guide/$page"))
    "(?s)```sh\n(.*?)```".r.findAllMatchIn(text).map(_.group(1)).toSeq
  }

  private def freshClone(name: String): Path = {
    Outcome.assumeFull()
    succeeding(Map.empty, Seq("git", "clone", "--quiet", SparkApplication.ROOT.toString, name))
    folder.resolve(name)
  }

  test("the commands of getting-started.md, in a fresh clone and with no Spark") {
    val lines = s"cd ${freshClone("start")}" +: commandsOf("getting-started.md")
    // doctor's status depends on the host.
    val script = lines.mkString("\n").replace("slipstream doctor", "slipstream doctor || true")
    val user = Command.run(folder, Map.empty, "bash", "-ec", script)
    assert(user.status == 0, user.err.takeRight(4000))
    assert("The sum is 7999998000000,".r.findAllIn(user.out).size == 2)
    assert(user.out.contains("Slipstream: The shuffle wrote"))
    assert("money back\\? *\\|Refunds".r.unanchored.matches(user.out))
  }

  test("the build of deployment.md installs both jars for --packages") {
    val clone = freshClone("build")
    val user = freshHome()
    val own = Map(
      "MAVEN_OPTS" -> s"-Dmaven.repo.local=$user/.m2/repository",
      "SPARK_SUBMIT_OPTS" -> s"-Duser.home=$user"
    )
    val build = commandsOf("deployment.md").filter(_.startsWith("mvn")).head
    succeeding(own, Seq("bash", "-ec", s"cd $clone\n$build"))
    for (artifact <- Seq("slipstream", "slipstream-shuffle")) {
      val coordinates = s"dev.slipstream:${artifact}_2.13:${BuildInfo.CURRENT.version}"
      val submit = Seq(s"$home/bin/spark-submit", "--packages", coordinates) ++ Plugin
      val job = succeeding(own, submit :+ s"$clone/examples/first_job.py")
      assert((job.out + job.err).contains("Slipstream: The shuffle wrote"), artifact)
    }
  }
}
