package dev.slipstream

import java.io.File
import java.nio.file.{FileSystems, Files, StandardCopyOption}

import scala.jdk.CollectionConverters._
import scala.util.Using

import com.fasterxml.jackson.databind.ObjectMapper
import org.apache.commons.io.FileUtils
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

  test("the shuffle's jars are under 8 MB, and their commands need nothing of the models") {
    for (small <- Seq("4.3", "3.5").map(jarFor).map(SparkApplication.shuffleJar)) {
      assert(Files.size(small) < 8000000)
      val doctor = java("-jar", small.toString, "doctor")
      assert(doctor.err.isEmpty && doctor.out.contains("the shuffle alone"), doctor)
      val explained = java("-jar", small.toString, "explain", "model.onnx")
      assert(explained.status == 2 && explained.err.contains("needs the full jar, slipstream_2."))
    }
  }

  test("help exits with 0, and a bad argument with 2 and its name") {
    for (command <- Seq("doctor", "explain", "link", "jar")) {
      assert(jar("--help").out.contains(command))
      val help = jar(command, "--help")
      assert(help.status == 0 && help.out.startsWith(s"usage: $command"))
    }
    for (
      words <- Seq(
        Seq("docter"),
        Seq("doctor", "--jason"),
        Seq("jar", "--small"),
        Seq("explain", "none.onnx")
      )
    ) {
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

  test("explain takes folders, and a call's options") {
    val cases = Models.resolveSibling("cases")
    def told(folder: String, options: String*) =
      jar(Seq("explain", cases.resolve(folder).toString) ++ options: _*)
    assert(told("mlflow").out.contains("onnx_predict returns struct<label:bigint"))
    assert(told("dense").out.contains("[cls] pooling, DenseLayer, Normalize"))
    assert(told("hub/onnx").out.contains("embed_text returns"))
    val capitals = Folder.resolve("capitals")
    SparkApplication.delete(capitals)
    FileUtils.copyDirectory(cases.resolve("hub").toFile, capitals.toFile)
    val part = Files.move(capitals.resolve("onnx"), capitals.resolve("ONNX"))
    assert(told(part.toString).out.contains("embed_text returns"))
    assert(told("roberta").err.contains("its pooling is unknown"))
    assert(told("roberta", "Pooling=max").out.contains("embed_text returns array<float>"))
  }

  test("the command in the error for PyTorch's weights exports them") {
    assume(Outcome.isFull, "it needs bin/test --full")
    val tools = SparkApplication.TOOLS
    for ((name, function) <- Seq("all-MiniLM-L6-v2" -> "embed", "sst-2" -> "classify")) {
      val fetched = tools.resolve(s"text-models/$name")
      assume(Files.exists(fetched), "bin/test fetches the model")
      val folder = Folder.resolve(s"user's $name")
      SparkApplication.delete(folder)
      FileUtils.copyDirectory(fetched.toFile, folder.toFile, (_: File).getName != "onnx")
      val command = jar("explain", folder.toString).err.linesIterator.toSeq.last
      val environment = Map(
        "PATH" -> s"$tools/transformers/bin:${sys.env("PATH")}",
        "HF_HUB_OFFLINE" -> "1",
        "ORT_DISABLE_TELEMETRY" -> "1"
      )
      val exported = Command.run(Folder, environment, "sh", "-c", command)
      assert(exported.status == 0, exported)
      assert(jar("explain", folder.toString).out.contains(s"${function}_text returns"))
    }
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
