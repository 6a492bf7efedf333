package dev.slipstream

import java.nio.file.Files
import java.util.zip.{ZipEntry, ZipOutputStream}

import scala.util.Using

import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.harness.SparkApplication.ROOT
import dev.slipstream.jobs.ModelJobs

/** The built jar scores models on a cluster: with its nested ONNX Runtime, and on the emulated driver. */
class ScoringSuite extends AnyFunSuite {
  private val Models = ROOT.resolve("gpu-exec/src/test/resources/models")
  private val Emulator = ROOT.resolve("native/target/emulator")
  private val Jobs = Seq("model-from-files", "model-from-archive")
  private val OtherStages = Seq("model-in-stream", "model-in-barrier")
  private val Forest = "model-with-no-gpu-operator"
  private val Cases = 37

  private def application(name: String, driverLibrary: String) = {
    val archive = ROOT.resolve("integration-tests/target/mlp.zip")
    Using.resource(new ZipOutputStream(Files.newOutputStream(archive))) { zip =>
      for (file <- Seq("model.onnx", "model.onnx.data")) {
        zip.putNextEntry(new ZipEntry(file))
        Files.copy(Models.resolve("torch-mlp").resolve(file), zip)
      }
    }
    Outcome
      .withPlugin(name)
      .set(ModelJobs.Models, Models.toString)
      .set("spark.files", Models.resolve("logistic-regression/model.onnx").toString)
      .set("spark.archives", s"$archive#mlp")
      .set("spark.executor.extraJavaOptions", s"-Dslipstream.cuda.library=$driverLibrary")
  }

  private lazy val withNoGpu =
    Outcome.of(
      application("cpu", "/absent/libcuda.so")
        .set("spark.slipstream.shuffle.enabled", "false")
        .set("spark.slipstream.memory", "64m")
        .set(
          ModelJobs.Endless,
          EndlessModel.write(ROOT.resolve("integration-tests/target/endless.onnx")).toString
        ),
      "killed-in-batch" +: (Jobs ++ OtherStages)
    )

  private lazy val emulated = {
    val devices = ROOT.resolve("integration-tests/target/devices.json")
    Files.writeString(
      devices,
      """[{"id": {"componentName": "spark.worker", "resourceName": "gpu"}, "addresses": ["0"]}]"""
    )
    val assigned = application("gpu", Emulator.resolve("libemulated_cuda.so").toString)
      .set("spark.driver.userClassPathFirst", "true")
      .set("spark.executor.userClassPathFirst", "true")
      .set("spark.task.maxFailures", "1")
      .set("spark.worker.resourcesFile", devices.toString)
      .set(ModelJobs.Ptx, Emulator.resolve("test-kernels.ptx").toString)
    Seq("worker", "executor", "task").foreach(who =>
      assigned.set(s"spark.$who.resource.gpu.amount", "1")
    )
    Outcome.of(assigned, Jobs ++ OtherStages :+ Forest :+ "sticky-error")
  }

  private def onTheEmulator: Outcome = {
    assume(
      Files.exists(Emulator.resolve("libemulated_cuda.so")),
      "the emulated driver needs g++ and nvcc"
    )
    emulated
  }

  for (job <- Jobs) {
    test(s"$job runs on the CPU where there is no GPU, also with the shuffle off") {
      assert(withNoGpu.number(job, "right") == Cases)
      assert(withNoGpu.number(job, "NO_GPU") == Cases)
    }

    test(s"$job runs on the device that Spark assigned") {
      assert(onTheEmulator.number(job, "right") == Cases)
      assert(onTheEmulator.number(job, "GPU_ROWS") == Cases)
    }
  }

  for (job <- OtherStages) {
    test(s"$job runs on the CPU") {
      assert(withNoGpu.number(job, "right") == Cases)
    }

    test(s"$job runs on the device") {
      assert(onTheEmulator.number(job, "right") == Cases)
      assert(
        !onTheEmulator.executorLogs.matches(
          "(?s).*Running the [^\n]* on the CPU: (?!the GPU lacks).*"
        )
      )
    }
  }

  test("with userClassPathFirst, the nested ONNX Runtime scores on executors and on the driver") {
    assert(onTheEmulator.number(Forest, "right") == Cases)
    assert(onTheEmulator.number(Forest, "UNSUPPORTED_MODEL") == Cases)
    assert(onTheEmulator(Forest, "rightOnDriver") == "true")
  }

  test("a kill ends a batch that would never end, and its executor goes on") {
    assert(withNoGpu("killed-in-batch", "cause").contains("cancelled"))
    assert(withNoGpu.driverLog.contains("TaskKilled"))
    assert(!withNoGpu.driverLog.contains("Lost executor"))
  }

  test("sessions and pinned buffers show in the executors' metrics") {
    assert(withNoGpu.total("memory.onnxRuntimeBytes") > 0)
    assert(onTheEmulator.total("memory.pinnedBytes") > 0)
  }

  test("each executor's log says once for a model why it runs on the CPU") {
    val lines = withNoGpu.executorLogs.linesIterator.count(_.matches(".*Running the .*/absent/.*"))
    assert(lines >= 1 && lines <= 2 * Jobs.size + 1)
  }

  test("a sticky error in a user's kernel fails the task with its cause, and ends that executor") {
    assert(onTheEmulator("sticky-error", "cause").contains("CUDA_ERROR_ILLEGAL_ADDRESS"))
    assert(onTheEmulator.number("sticky-error", "executorsEnded") == 1)
  }
}
