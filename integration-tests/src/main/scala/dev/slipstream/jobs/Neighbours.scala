package dev.slipstream.jobs

import java.util.{Collections, Map => JavaMap}

import org.apache.spark.SparkContext
import org.apache.spark.api.plugin.{DriverPlugin, ExecutorPlugin, PluginContext, SparkPlugin}
import org.apache.spark.sql.SparkSessionExtensions
import org.apache.spark.sql.catalyst.FunctionIdentifier
import org.apache.spark.sql.catalyst.expressions.{Expression, ExpressionInfo, Literal}

/** Somebody else's plugin. */
final class OtherPlugin extends SparkPlugin {
  override def driverPlugin(): DriverPlugin = new DriverPlugin {
    override def init(spark: SparkContext, context: PluginContext): JavaMap[String, String] = {
      println("the other plugin runs")
      Collections.emptyMap()
    }
  }

  override def executorPlugin(): ExecutorPlugin = new ExecutorPlugin {}
}

/** Somebody else's SQL extension, with the function `other_answer()`. */
final class OtherExtensions extends (SparkSessionExtensions => Unit) {
  override def apply(extensions: SparkSessionExtensions): Unit = extensions.injectFunction(
    (
      FunctionIdentifier("other_answer"),
      new ExpressionInfo(getClass.getName, "other_answer"),
      (_: Seq[Expression]) => Literal(42)
    )
  )
}

/** Somebody else's shuffle. */
final class OtherShuffle extends SparkPlugin {
  override def driverPlugin(): DriverPlugin = new DriverPlugin {
    override def init(spark: SparkContext, context: PluginContext): JavaMap[String, String] = {
      context.conf.set("spark.shuffle.manager", "org.apache.spark.slipstream.OtherShuffleManager")
      Collections.emptyMap()
    }
  }

  override def executorPlugin(): ExecutorPlugin = new ExecutorPlugin {}
}
