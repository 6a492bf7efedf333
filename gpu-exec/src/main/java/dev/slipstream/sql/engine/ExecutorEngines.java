package dev.slipstream.sql.engine;

import com.codahale.metrics.MetricRegistry;
import dev.slipstream.common.compat.BuildInfo;
import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.conf.GpuSettings;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.common.metrics.ExecutorCounters;
import dev.slipstream.gpu.runtime.EngineRegistry;
import dev.slipstream.model.engine.EngineMetrics;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext;
import org.apache.spark.api.plugin.PluginContext;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * An executor's engines, from plugin start to shutdown. It loads nothing before the first call of a
 * model.
 */
public final class ExecutorEngines implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(ExecutorEngines.class);
  private static final String RESOURCE = "gpu";
  private static final int STICKY_ERROR_EXIT = 70;

  /** Time for the failed task to tell the driver its cause. */
  private static final long EXIT_DELAY_SECONDS = 3;

  /** Expressions travel without a reference to the plugin. */
  private static final AtomicReference<ExecutorEngines> CURRENT = new AtomicReference<>();

  private final Supplier<EngineRegistry> factory;
  private final ExecutorCounters counters;
  private @Nullable EngineRegistry engines;
  private boolean closed;

  private ExecutorEngines(Supplier<EngineRegistry> factory, ExecutorCounters counters) {
    this.counters = counters;
    this.factory = factory;
  }

  /** For the driver, which evaluates calls on constants and partition values, on its CPU. */
  public static ExecutorEngines startOnDriver(PluginContext context) {
    return start(
        context, MemoryBudget.unlimited(), new ExecutorCounters(new MetricRegistry()), false);
  }

  public static ExecutorEngines start(
      PluginContext context, MemoryBudget budget, ExecutorCounters counters) {
    return start(context, budget, counters, true);
  }

  private static ExecutorEngines start(
      PluginContext context, MemoryBudget budget, ExecutorCounters counters, boolean runsTasks) {
    SparkConf conf = context.conf();
    GpuSettings settings = GpuSettings.from(conf);
    Runnable exit = context.executorID().equals("driver") ? () -> {} : ExecutorEngines::exitSoon;
    var devices = context.resources().get(RESOURCE);
    List<String> assigned = devices == null ? List.of() : List.of(devices.addresses());
    Supplier<EngineRegistry.Options> options =
        () ->
            new EngineRegistry.Options(
                runsTasks ? settings.mode() : GpuMode.OFF,
                settings.memoryBytes(),
                Math.max(1, (int) conf.getDouble("spark.task.cpus", 1)),
                mayTakeVisibleDevice(conf),
                assigned,
                settings.slotsPerModel());
    ExecutorEngines started =
        new ExecutorEngines(() -> new EngineRegistry(options.get(), budget, exit), counters);
    CURRENT.set(started);
    return started;
  }

  /** Elsewhere, a card that was not assigned is another tenant's. */
  public static boolean mayTakeVisibleDevice(SparkConf conf) {
    String master = conf.get("spark.master", "");
    return master.equals("local")
        || master.startsWith("local[")
        || ((master.startsWith("local-cluster") || master.startsWith("spark://"))
            && !conf.contains("spark.executor.resource.gpu.amount"));
  }

  private static void exitSoon() {
    LOG.error("This executor ends: its CUDA context has an error that only a new process clears");
    CompletableFuture.delayedExecutor(EXIT_DELAY_SECONDS, TimeUnit.SECONDS)
        .execute(() -> System.exit(STICKY_ERROR_EXIT));
  }

  public static EngineRegistry current() {
    ExecutorEngines current = CURRENT.get();
    if (current == null) {
      throw new IllegalStateException(
          BuildInfo.CURRENT.hasModels()
              ? "this function needs spark.plugins=" + BuildInfo.PLUGIN
              : BuildInfo.CURRENT.needsFullJar("this function"));
    }
    return current.engines();
  }

  static EngineMetrics counting(EngineMetrics operator) {
    ExecutorEngines current = CURRENT.get();
    return current == null ? operator : new ExecutorEngineMetrics(current.counters, operator);
  }

  public static List<String> taskAddresses() {
    TaskContext task = TaskContext.get();
    var devices = task == null ? null : task.resourcesJMap().get(RESOURCE);
    return devices == null ? List.of() : List.of(devices.addresses());
  }

  private synchronized EngineRegistry engines() {
    if (closed) {
      throw new IllegalStateException("the executor's engines are closed");
    }
    if (engines == null) {
      engines = factory.get();
    }
    return engines;
  }

  @Override
  public synchronized void close() {
    closed = true;
    CURRENT.compareAndSet(this, null);
    if (engines != null) {
      engines.close();
    }
  }
}
