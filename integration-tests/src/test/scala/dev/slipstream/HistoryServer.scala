package dev.slipstream

import java.net.{Proxy, URI}
import java.nio.charset.StandardCharsets.UTF_8
import java.nio.file.{Files, Path}

import scala.util.Using

import dev.slipstream.harness.SparkApplication

/** Spark's History Server, with one application's log. */
final class HistoryServer private (daemon: Daemon, address: String) {
  def page(path: String): String = daemon.when {
    val connection = new URI(s"$address/$path").toURL.openConnection(Proxy.NO_PROXY)
    val page = Using.resource(connection.getInputStream)(in => new String(in.readAllBytes, UTF_8))
    require(!page.contains("Event log directory"), "the server still shows its front page")
    page
  }
}

object HistoryServer {
  def serving[T](log: Path, spark: String, plugin: Option[Path])(use: HistoryServer => T): T = {
    val folder = Files.createTempDirectory(log.getParent, "history")
    val logs = Files.createDirectory(folder.resolve("logs"))
    Files.copy(log, logs.resolve(log.getFileName))
    val port = Surroundings.freePort()
    val command = Seq(
      Surroundings.Java.toString,
      s"@${SparkApplication.ROOT.resolve("build-support/spark-jvm.options")}",
      "-XX:TieredStopAtLevel=1",
      s"-Dspark.history.fs.logDirectory=$logs",
      s"-Dspark.history.store.path=${Files.createDirectory(folder.resolve("store"))}",
      s"-Dspark.history.ui.port=$port",
      "-cp",
      (s"${Sparks.jars(spark)}/*" +: plugin.toSeq).mkString(":"),
      "org.apache.spark.deploy.history.HistoryServer"
    )
    val environment = Map("SPARK_LOCAL_IP" -> "127.0.0.1")
    Using.resource(new Daemon(folder.resolve("server.log"), environment, command)) { daemon =>
      use(new HistoryServer(daemon, s"http://127.0.0.1:$port/history/${log.getFileName}"))
    }
  }
}
