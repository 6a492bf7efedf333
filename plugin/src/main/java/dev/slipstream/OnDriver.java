package dev.slipstream;

import com.codahale.metrics.Gauge;
import dev.slipstream.common.compat.Build;
import dev.slipstream.common.compat.Pairing;
import dev.slipstream.common.conf.SettingKeys;
import dev.slipstream.common.conf.Settings;
import dev.slipstream.common.metrics.Counter;
import dev.slipstream.common.metrics.Fallbacks;
import dev.slipstream.report.Ledger;
import dev.slipstream.report.ReportListener;
import dev.slipstream.report.Summary;
import dev.slipstream.shuffle.DriverShuffle;
import dev.slipstream.shuffle.Setups;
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

/** The plugin in the driver. Up to the check of the pairing, it must link on any Spark. */
final class OnDriver implements DriverPlugin {
  private static final Logger LOG = LoggerFactory.getLogger(OnDriver.class);
  private static final String SQL_EXTENSIONS = "spark.sql.extensions";

  /** By name, since Spark SQL need not be on the class path. */
  private static final String OUR_EXTENSIONS = "dev.slipstream.sql.SlipstreamExtensions";

  private volatile @Nullable SparkContext spark;
  private volatile @Nullable Ledger ledger;
  private volatile @Nullable DriverShuffle shuffle;
  private volatile @Nullable ExecutorEngines engines;

  @Override
  public Map<String, String> init(SparkContext spark, PluginContext context) {
    SparkConf conf = context.conf();
    SettingKeys.tidy(conf).forEach(LOG::warn);
    Settings settings = Settings.from(conf);
    Unpacking.prepare(settings);
    Optional<String> whyStock = DriverShuffle.selectManager(conf, settings);
    Optional<String> mismatch = Pairing.current().mismatch();
    if (mismatch.isPresent()) {
      if (!mismatch.equals(whyStock)) {
        LOG.warn("Slipstream's SQL functions are left out: {}", mismatch.get());
      }
      return new Orders(Build.CURRENT.version(), false, false).toMap();
    }
    this.spark = spark;
    ledger = new Ledger(Build.CURRENT.version(), System::currentTimeMillis);
    engines = ExecutorEngines.startOnDriver(context);
    addSqlExtensions(conf);
    if (whyStock.isEmpty()) {
      shuffle = DriverShuffle.start(spark, conf, settings);
    } else if (Setups.ownShuffle(conf).isEmpty()) {
      ledger.fellBack(Fallbacks.STOCK_SHUFFLE, whyStock.get());
    }
    return new Orders(Build.CURRENT.version(), true, whyStock.isEmpty()).toMap();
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
    if (spark != null && ledger != null) {
      show(spark, ledger, context);
    }
    if (shuffle != null) {
      shuffle.confirm();
    }
  }

  private static void show(SparkContext spark, Ledger ledger, PluginContext context) {
    Setups.ownShuffle(context.conf())
        .ifPresent(why -> ledger.fellBack(Fallbacks.OTHER_SHUFFLE, why));
    for (Counter counter : Counter.values()) {
      context
          .metricRegistry()
          .register("total." + counter.metricName(), (Gauge<Long>) () -> ledger.total(counter));
    }
    try {
      ReportListener.attach(spark, ledger);
      if (spark.ui().isDefined()) {
        SlipstreamTab.attach(spark.ui().get(), ledger::snapshot);
      }
    } catch (LinkageError e) {
      LOG.warn("This build of Spark has no place for Slipstream's tab or events: {}", e.toString());
    }
  }

  @Override
  public @Nullable Object receive(Object message) {
    if (message instanceof byte[] report) {
      Objects.requireNonNull(ledger).receive(report);
      return null;
    }
    return Objects.requireNonNull(shuffle).receive(message);
  }

  @Override
  public void shutdown() {
    if (spark != null && ledger != null) {
      Summary.of(ledger, spark.getConf()).forEach(LOG::info);
    }
    if (engines != null) {
      engines.close();
    }
  }
}
