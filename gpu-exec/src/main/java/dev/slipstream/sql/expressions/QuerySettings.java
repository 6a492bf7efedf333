package dev.slipstream.sql.expressions;

import dev.slipstream.common.conf.GpuSettings;
import java.util.List;
import java.util.Map;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.internal.config.ConfigEntry;
import org.apache.spark.sql.internal.SQLConf;

/** Reads the settings as the session or the view that is being analysed has them. */
public final class QuerySettings {
  /** A view keeps those of its session's settings that Spark knows, and that are set. */
  private static final List<String> KEPT_BY_VIEWS =
      List.of(GpuSettings.NULL_AS_NAN, GpuSettings.PRECISION);

  private static final List<String> OF_A_SESSION =
      List.of(
          GpuSettings.NULL_AS_NAN,
          GpuSettings.PRECISION,
          GpuSettings.BATCH_ROWS,
          GpuSettings.NEAREST_ENABLED);

  private QuerySettings() {}

  public static synchronized void registerWithSpark() {
    for (String key : KEPT_BY_VIEWS) {
      // Spark's list outlives a context, and the class loader of its jars.
      if (ConfigEntry.findEntry(key) == null) {
        SQLConf.buildConf(key).doc("See Slipstream's settings.").stringConf().createOptional();
      }
    }
  }

  /** Also leaves the values in the session, spelt so that a view that is being made keeps them. */
  public static GpuSettings current() {
    Map<String, String> session = SQLConf.get().settings();
    SparkConf conf = SparkEnv.get().conf().clone();
    synchronized (session) {
      for (String key : OF_A_SESSION) {
        for (String typed : List.copyOf(session.keySet())) {
          if (typed.strip().equalsIgnoreCase(key) && !typed.equals(key)) {
            session.put(key, session.remove(typed));
          }
        }
        if (session.containsKey(key)) {
          conf.set(key, session.get(key));
        }
      }
      GpuSettings settings = GpuSettings.from(conf);
      session.putIfAbsent(GpuSettings.NULL_AS_NAN, String.valueOf(settings.nullAsNan()));
      session.putIfAbsent(GpuSettings.PRECISION, settings.precision().toString());
      return settings;
    }
  }
}
