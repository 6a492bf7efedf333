package dev.slipstream

import java.nio.file.Files

import scala.sys.process.{Process, ProcessLogger}

import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.Surroundings._
import dev.slipstream.harness.SparkApplication
import dev.slipstream.jobs.{DeflateCodec, UsageJobs}

/** Spark's protections. To save a start, one application also has a user's own classes. */
class SecuritySuite extends AnyFunSuite {
  private def authenticated(name: String): SparkApplication =
    shortLived(name).set("spark.authenticate", "true").set("spark.authenticate.secret", "for-tests")

  private def overTcp(application: SparkApplication): Outcome =
    Outcome.of(application.set(Outcome.Transport, "tcp"), UsageJobs.sizes.map(_.name) :+ "intruder")

  private lazy val aes = Outcome.of(
    authenticated("aes")
      .withExecutors("hosts")
      .set("spark.network.crypto.enabled", "true")
      .set("spark.io.encryption.enabled", "true")
      .set("spark.driver.userClassPathFirst", "true")
      .set("spark.executor.userClassPathFirst", "true")
      .set("spark.io.compression.codec", classOf[DeflateCodec].getName)
      .set(Outcome.Memory, "24m"),
    UsageJobs.all.map(_.name) ++ Seq("intruder", "plain-text")
  )

  private lazy val tls = {
    Outcome.assumeFull()
    val keys = Files.createTempDirectory(Outcome.Target, "keys").resolve("keys.p12").toString
    val keytool = Seq(Java.resolveSibling("keytool").toString, "-keystore", keys) ++
      "-genkeypair -keyalg RSA -dname CN=localhost -ext SAN=IP:127.0.0.1 -storepass for-tests"
        .split(" ")
    assert(Process(keytool).!(ProcessLogger(_ => ())) == 0)
    val application = authenticated("tls")
      .set("spark.ssl.rpc.enabled", "true")
      // The large blocks then come as streams, which Spark sends in another way.
      .set("spark.network.maxRemoteBlockSizeFetchToMem", "10m")
    for (store <- Seq("keyStore", "trustStore")) {
      application
        .set(s"spark.ssl.rpc.$store", keys)
        .set(s"spark.ssl.rpc.${store}Password", "for-tests")
    }
    overTcp(application.set("spark.ssl.rpc.keyPassword", "for-tests"))
  }

  private lazy val sasl = {
    Outcome.assumeFull()
    overTcp(authenticated("sasl").set("spark.authenticate.enableSaslEncryption", "true"))
  }

  for ((name, outcome) <- Seq("AES" -> (() => aes), "TLS" -> (() => tls), "SASL" -> (() => sasl))) {
    test(s"$name carries what comes by TCP") {
      val ours = outcome()
      UsageJobs.sizes.foreach(job => ours.assertExpectedRows(job.name))
      assert(ours.number("large-blocks", "shuffle.read.tcpBytes") > (16 << 20))
      assert(ours.total("stage.failedTasks") == 0)
    }

    test(s"under $name a peer gets the descriptor with the secret, and nothing without it") {
      val ours = outcome()
      assert(ours("intruder", "descriptorWithSecret") == "allowed")
      assert(ours("intruder", "descriptorWithNoSecret").startsWith("refused"))
      assert(ours("intruder", "helloWithNoToken").contains("does not have this executor's token"))
    }
  }

  test("wire encryption rules out RDMA, and leaves shared memory") {
    assert(
      aes.executorLogs.contains("spark.network.crypto.enabled is set, and RDMA is not encrypted")
    )
    assert(aes.waysRead("shm"))
  }

  test("with IO encryption, neither an arena nor a file holds plain text") {
    assert(aes.number("plain-text", "shuffle.write.memoryBytes") > 0)
    assert(aes.number("plain-text", "shuffle.write.fileBytes") > 0)
    assert(
      aes.number("plain-text", "searchedBytes") > aes.number("plain-text", "stage.bytesWritten")
    )
    assert(aes.number("plain-text", "found") == 0)
  }

  test("a peer that has opened an arena can read it, and do no more") {
    assert(aes("intruder", "read") == "allowed")
    Seq("grow", "write", "shrink").foreach(act =>
      assert(aes("intruder", act).startsWith("refused"))
    )
  }

  for (job <- UsageJobs.all.map(_.name)) {
    test(s"$job works with userClassPathFirst and a user's own codec") {
      aes.assertExpectedRows(job)
      val place = if (job == "large-blocks") "file" else "memory"
      assert(aes.number(job, s"shuffle.write.${place}Bytes") > 0)
    }
  }
}
