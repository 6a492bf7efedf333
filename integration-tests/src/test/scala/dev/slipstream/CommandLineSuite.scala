package dev.slipstream

import java.nio.file.{FileSystems, Files, StandardCopyOption}

import scala.jdk.CollectionConverters._
import scala.util.Using

import com.fasterxml.jackson.databind.ObjectMapper
import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.Sparks.{jarFor, Models}
import dev.slipstream.harness.SparkApplication

/** `java -jar`, with no Spark on the class path. */
class CommandLineSuite extends AnyFunSuite {
  private val Folder = Outcome.Target.resolve("command-line")
  private val Emulator = SparkApplication.ROOT.resolve("native/target/emulator/libemulated_cuda.so")

  private def java(words: String*) =
    Command.run(Folder, Map.empty, Surroundings.Java.toString +: words: _*)

  private def jar(words: String*) = java(Seq("-jar", jarFor("4.3").toString) ++ words: _*)

  private def explain(model: String) = jar("explain", Models.resolve(s"$model/model.onnx").toString)

  test("doctor reports each check, and its exit code") {
    val doctor = jar("doctor", "--json")
    val json = new ObjectMapper().readTree(doctor.out)
    assert(doctor.err.isEmpty && doctor.status == json.get("exitCode").asInt)
    val status =
      json.get("checks").asScala.map(c => c.get("check").asText -> c.get("status").asText).toMap
    assert(status("shared memory") == "ok")
    assert(
      Set("memory", "RDMA devices", "verbs", "libfabric", "memlock", "CUDA driver").subsetOf(
        status.keySet
      )
    )
    assert(json.at("/settings/spark.jars").asText == jarFor("4.3").toString)
  }

  test("doctor gives Spark 3.5's settings from that jar") {
    assert(java("-jar", jarFor("3.5").toString, "doctor").out.contains("spark.shuffle.manager "))
  }

  test("doctor lists the emulated driver's GPU") {
    assume(Files.exists(Emulator), "the emulated driver needs nvcc and g++")
    val doctor =
      java(s"-Dslipstream.cuda.library=$Emulator", "-jar", jarFor("4.3").toString, "doctor")
    assert("ok +GPUs".r.findFirstIn(doctor.out).nonEmpty, doctor)
  }

  test("doctor exits with 3 where there can be no arena") {
    val doctor = java("-Dos.arch=riscv64", "-jar", jarFor("4.3").toString, "doctor")
    assert(doctor.status == 3 && doctor.out.contains("and this is riscv64"), doctor)
  }

  test("help exits with 0, and a bad argument with 2 and its name") {
    for (command <- Seq("doctor", "explain", "link")) {
      assert(jar("--help").out.contains(command))
      val help = jar(command, "--help")
      assert(help.status == 0 && help.out.startsWith(s"usage: $command"))
    }
    for (words <- Seq(Seq("docter"), Seq("doctor", "--jason"), Seq("explain", "none.onnx"))) {
      val refused = jar(words: _*)
      assert(refused.status == 2 && refused.err.contains(words.last), refused)
    }
  }

  test("explain gives Spark's types, and says that a model runs on the GPU") {
    assume(Files.exists(Emulator), "the kernels need nvcc")
    val explained = explain("logistic-regression")
    assert(explained.out.contains("array<float>") && explained.out.contains("returns struct<"))
    assert(explain("torch-mlp").status == 0)
    assert(explain("transformer").out.contains("It runs on the GPU"))
  }

  test("explain names what keeps a model on the CPU, or makes it slow") {
    val explained = explain("forest")
    assert(explained.status == 1 && explained.out.contains("TreeEnsembleClassifier"))
    assert(explain("mixes-rows").out.contains("It runs row by row"))
  }

  test("the check of a release lists what a jar lacks") {
    val lacking = Files.createDirectories(Folder).resolve("lacking.jar")
    Files.copy(jarFor("4.3"), lacking, StandardCopyOption.REPLACE_EXISTING)
    Using.resource(FileSystems.newFileSystem(lacking)) { jar =>
      val natives = jar.getPath("dev/slipstream/natives")
      Files.deleteIfExists(natives.resolve("kernels.ptx"))
      Files.deleteIfExists(natives.resolve("linux-aarch64/libslipstream_fabric.so"))
      val newer = Files.createDirectories(natives.resolve("linux-x86-64")).resolve("libbash.so")
      Files.copy(Folder.resolve("/bin/bash"), newer)
    }
    val script = SparkApplication.ROOT.resolve("build-support/check-release").toString
    val check = Command.run(Folder, Map.empty, script, lacking.toString)
    assert(check.status == 1)
    for (fault <- Seq("no GPU kernels", "aarch64/libslipstream_fabric", "libbash.so needs glibc")) {
      assert(check.err.contains(fault))
    }
  }
}
