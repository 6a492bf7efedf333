package dev.slipstream.jobs

import java.nio.file.{Files, Path}

import scala.jdk.CollectionConverters._
import scala.util.Try

import org.apache.spark.sql.{DataFrame, SparkSession}
import org.apache.spark.sql.execution.adaptive.AdaptiveSparkPlanHelper

import dev.slipstream.benchmarks.ExecutorProbe
import dev.slipstream.gpu.kernels.{Count, KernelProgram, Launch}
import dev.slipstream.gpu.sql.GpuFunctions

/** Scoring, with the model and its recorded answers from `--files` and `--archives`. */
object ModelJobs extends AdaptiveSparkPlanHelper {
  val Models = "spark.test.models"
  val Ptx = "spark.test.ptx"

  private def firstRowAndMetrics(query: DataFrame): Job.Facts = {
    val row = query.collect().head
    val metrics = collect(query.queryExecution.executedPlan) {
      case node if node.nodeName == "Predict" => node.metrics.view.mapValues(_.value).toMap
    }
    metrics.head ++ row.schema.fieldNames.zip(row.toSeq)
  }

  private def cases(spark: SparkSession, model: String) =
    spark.read.json(s"${spark.conf.get(Models)}/$model/cases.json").repartition(4)

  private def ptx(spark: SparkSession) = Files.readString(Path.of(spark.conf.get(Ptx)))

  private val stickyError = Job("sticky-error") { spark =>
    val context = spark.sparkContext
    val executors = ExecutorProbe.onEach(context, () => ProcessHandle.current.pid).asScala
    val strayWrite = KernelProgram
      .fromPtx(ptx(spark))
      .input("x", KernelProgram.Type.INT)
      .output("y", KernelProgram.Type.INT)
      .launch(
        Launch.of("contract_store").grid(Count.of(1)).block(1).buffer("y").longValue(1L << 40)
      )
    GpuFunctions.register(spark, "stray_write", strayWrite.build())
    val failure = Try(spark.sql("SELECT stray_write(id) FROM range(0, 1, 1, 1)").collect()).failed
    def ended = executors.count(ProcessHandle.of(_).isEmpty)
    Iterator.range(0, 300).takeWhile(_ => ended == 0).foreach(_ => Thread.sleep(100))
    // The driver must have dropped it before the next probe counts executors.
    Thread.sleep(2000)
    Map("cause" -> failure.get.getMessage, "executorsEnded" -> ended)
  }

  val all: Seq[Job] = Seq(
    Job("model-from-files") { spark =>
      firstRowAndMetrics(
        cases(spark, "logistic-regression").selectExpr(
          "count_if(onnx_predict('model.onnx', inputs).output_label = outputs.output_label) AS right"
        )
      )
    },
    Job("model-from-archive") { spark =>
      val answer = "onnx_predict('mlp/model.onnx', inputs)"
      val errors = s"zip_with($answer, outputs.probabilities, (a, b) -> abs(a - b))"
      firstRowAndMetrics(
        cases(spark, "torch-mlp").selectExpr(s"count_if(array_max($errors) < 1e-5) AS right")
      )
    },
    stickyError
  )
}
