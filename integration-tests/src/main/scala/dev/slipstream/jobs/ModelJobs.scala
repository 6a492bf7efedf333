package dev.slipstream.jobs

import java.nio.file.{Files, Path}

import scala.concurrent.{Await, ExecutionContext, Future}
import scala.concurrent.duration._
import scala.jdk.CollectionConverters._
import scala.util.Try

import org.apache.spark.BarrierTaskContext
import org.apache.spark.slipstream.SparkInternals
import org.apache.spark.sql.{DataFrame, SparkSession}
import org.apache.spark.sql.execution.adaptive.AdaptiveSparkPlanHelper
import org.apache.spark.sql.streaming.Trigger

import dev.slipstream.harness.ExecutorProbe
import dev.slipstream.gpu.kernels.{Count, KernelProgram, Launch}
import dev.slipstream.gpu.sql.GpuFunctions

/** Scoring, with the model and its recorded answers from `--files` and `--archives`. */
object ModelJobs extends AdaptiveSparkPlanHelper {
  val Models = "spark.test.models"
  val Ptx = "spark.test.ptx"
  val Endless = "spark.test.endlessModel"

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

  private val IsRight =
    "onnx_predict('model.onnx', inputs).output_label = outputs.output_label AS right"

  private val streaming = Job("model-in-stream") { spark =>
    val folder = s"${spark.conf.get(Models)}/logistic-regression"
    val query = spark.readStream
      .schema(cases(spark, "logistic-regression").schema)
      .json(s"$folder/*.json")
      .selectExpr(IsRight)
      .where("right")
      .writeStream
      .format("memory")
      .queryName("scored")
      .trigger(Trigger.AvailableNow())
      .start()
    query.awaitTermination()
    Map("right" -> spark.table("scored").count())
  }

  private val barrier = Job("model-in-barrier") { spark =>
    val scored = cases(spark, "logistic-regression").repartition(2).selectExpr(IsRight)
    val counts = scored.rdd.barrier().mapPartitions { rows =>
      val right = rows.count(_.getBoolean(0))
      BarrierTaskContext.get().barrier()
      Iterator(right)
    }
    Map("right" -> counts.collect().sum)
  }

  /** Its one batch never ends by itself. */
  private val killed = Job("killed-in-batch") { spark =>
    val context = spark.sparkContext

    val query = Future {
      context.setJobGroup("endless", "", interruptOnCancel = true)
      spark
        .sql(s"SELECT onnx_predict('${spark.conf.get(Endless)}', id) FROM range(0, 1, 1, 1)")
        .collect()
    }(ExecutionContext.global)
    def inBatch = SparkInternals.executorFrames(context).exists(_.contains("OrtSession.run(Native"))
    while (!query.isCompleted && !inBatch) Thread.sleep(500)
    context.cancelJobGroup("endless")
    val cause = Await.result(query.failed, 1.minute).getMessage
    Iterator.range(0, 300).takeWhile(_ => inBatch).foreach(_ => Thread.sleep(100))
    require(!inBatch, "the batch outlived its task")
    Map("cause" -> cause)
  }

  val all: Seq[Job] = Seq(
    Job("model-from-files") { spark =>
      firstRowAndMetrics(
        cases(spark, "logistic-regression")
          .selectExpr(IsRight)
          .selectExpr("count_if(right) AS right")
      )
    },
    Job("model-from-archive") { spark =>
      val answer = "onnx_predict('mlp/model.onnx', inputs)"
      val errors = s"zip_with($answer, outputs.probabilities, (a, b) -> abs(a - b))"
      firstRowAndMetrics(
        cases(spark, "torch-mlp").selectExpr(s"count_if(array_max($errors) < 1e-5) AS right")
      )
    },
    Job("model-with-no-gpu-operator") { spark =>
      val forest = s"onnx_predict('${spark.conf.get(Models)}/forest/model.onnx', %s).output_label"
      val first = cases(spark, "forest").selectExpr("inputs.X", "outputs.output_label").head()
      val constant = first.getSeq[Double](0).mkString("array(", "d, ", "d)")
      firstRowAndMetrics(
        cases(spark, "forest").selectExpr(
          s"count_if(${forest.format("inputs")} = outputs.output_label) AS right",
          s"${forest.format(constant)} = '${first(1)}' AS rightOnDriver"
        )
      )
    },
    streaming,
    barrier,
    killed,
    stickyError
  )
}
