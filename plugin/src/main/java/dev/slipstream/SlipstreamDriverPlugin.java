package dev.slipstream;

import com.codahale.metrics.Gauge;
import dev.slipstream.common.compat.BuildInfo;
import dev.slipstream.common.compat.SparkVersionCheck;
import dev.slipstream.common.conf.SettingKeyNormalizer;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.FallbackKinds;
import dev.slipstream.report.EndOfRunSummary;
import dev.slipstream.report.ReportAggregator;
import dev.slipstream.report.ReportListener;
import dev.slipstream.shuffle.DeploymentModes;
import dev.slipstream.shuffle.DriverShuffleCoordinator;
import dev.slipstream.sql.engine.ExecutorEngines;
import dev.slipstream.ui.SlipstreamTab;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The plugin in the driver. Up to the check of Spark's version, it must link on any Spark. */
final class SlipstreamDriverPlugin implements DriverPlugin {
  private static final Logger LOG = LoggerFactory.getLogger(SlipstreamDriverPlugin.class);
  private static final String SQL_EXTENSIONS = "spark.sql.extensions";

  /** By name, since Spark SQL need not be on the class path. */
  private static final String OUR_EXTENSIONS =
      BuildInfo.CURRENT.hasModels()
          ? "dev.slipstream.sql.SlipstreamExtensions"
          : "dev.slipstream.ShuffleOnlyExtensions";

  private volatile @Nullable SparkContext spark;
  private volatile @Nullable ReportAggregator aggregator;
  private volatile @Nullable DriverShuffleCoordinator shuffle;
  private volatile @Nullable ExecutorEngines engines;

  @Override
  public Map<String, String> init(SparkContext spark, PluginContext context) {
    SparkConf conf = context.conf();
    SettingKeyNormalizer.tidy(conf).forEach(LOG::warn);
    Settings settings = Settings.from(conf);
    NativeLibrarySetup.prepare(settings);
    Optional<String> whyStock = DriverShuffleCoordinator.selectManager(conf, settings);
    Optional<String> mismatch = SparkVersionCheck.current().mismatch();
    if (mismatch.isPresent()) {
      if (!mismatch.equals(whyStock)) {
        LOG.warn("Slipstream's SQL functions are left out: {}", mismatch.get());
      }
      return new PluginEnablement(BuildInfo.CURRENT.version(), false, false).toMap();
    }
    this.spark = spark;
    aggregator = new ReportAggregator(BuildInfo.CURRENT.version(), System::currentTimeMillis);
    if (BuildInfo.CURRENT.hasModels()) {
      engines = ExecutorEngines.startOnDriver(context);
      preloadSqlExtensions();
    }
    addSqlExtensions(conf);
    if (whyStock.isEmpty()) {
      shuffle = DriverShuffleCoordinator.start(spark, conf, settings);
    } else if (DeploymentModes.ownShuffle(conf).isEmpty()) {
      aggregator.fellBack(FallbackKinds.STOCK_SHUFFLE, whyStock.get());
    }
    return new PluginEnablement(BuildInfo.CURRENT.version(), true, whyStock.isEmpty()).toMap();
  }

  /** Their check of Spark loads much of Catalyst, which need not wait for the context to start. */
  private static void preloadSqlExtensions() {
    Runnable load =
        () -> {
          try {
            Class.forName(OUR_EXTENSIONS);
          } catch (ClassNotFoundException | LinkageError e) {
            LOG.debug("The SQL functions cannot be loaded", e);
          }
        };
    Thread loader = new Thread(load, "slipstream-preload");
    loader.setDaemon(true);
    loader.start();
  }

  private static void addSqlExtensions(SparkConf conf) {
    String listed = conf.get(SQL_EXTENSIONS, "");
    if (!listed.contains(OUR_EXTENSIONS)) {
      conf.set(SQL_EXTENSIONS, listed.isBlank() ? OUR_EXTENSIONS : listed + "," + OUR_EXTENSIONS);
    }
  }

  /** The last call before the context is ready, and the only one after executors may start. */
  @Override
  public void registerMetrics(String appId, PluginContext context) {
    if (spark != null && aggregator != null) {
      show(spark, aggregator, context);
    }
    if (shuffle != null) {
      shuffle.confirm();
    }
  }

  private static void show(SparkContext spark, ReportAggregator aggregator, PluginContext context) {
    DeploymentModes.ownShuffle(context.conf())
        .ifPresent(why -> aggregator.fellBack(FallbackKinds.OTHER_SHUFFLE, why));
    for (Counter counter : Counter.values()) {
      Gauge<Long> total = () -> aggregator.total(counter);
      context.metricRegistry().register("total." + counter.metricName(), total);
    }
    try {
      ReportListener.attach(spark, aggregator);
      if (spark.ui().isDefined()) {
        SlipstreamTab.attach(spark.ui().get(), aggregator::snapshot);
      }
    } catch (LinkageError e) {
      LOG.warn("This build of Spark has no place for Slipstream's tab or events: {}", e.toString());
    }
  }

  @Override
  public @Nullable Object receive(Object message) {
    if (message instanceof byte[] report) {
      Objects.requireNonNull(aggregator).receive(report);
      return null;
    }
    return Objects.requireNonNull(shuffle).receive(message);
  }

  @Override
  public void shutdown() {
    if (spark != null && aggregator != null) {
      EndOfRunSummary.of(aggregator, spark.getConf()).forEach(LOG::info);
    }
    if (engines != null) {
      engines.close();
    }
  }
}
