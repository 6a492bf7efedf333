package dev.slipstream.sql.files;

import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.spark.SparkContext;
import org.jspecify.annotations.Nullable;

/**
 * On the driver, what was last made of some model files, for as long as none of the paths that were
 * looked at has changed. Any thread may use it.
 */
public final class ModelCache<T> {
  /** Each holds broadcasts, which Spark keeps in its own memory or on disk. */
  private static final int MAX_ENTRIES = 8;

  /** It must reach every file through the {@code files} that it is given. */
  public interface Loader<T> {
    T load(ModelFiles files) throws IOException;
  }

  private record CachedModel<T>(T value, Map<org.apache.hadoop.fs.Path, FileStamp> stamps) {}

  private final Map<Object, CachedModel<T>> entries = new LinkedHashMap<>();

  /**
   * Returns what is kept, or else loads it.
   *
   * @param purpose all else that the result depends on
   */
  public T get(ModelFiles files, Object purpose, SparkContext spark, Loader<T> loader)
      throws IOException {
    // Another user may be allowed to see the files, and not to read them.
    Object key =
        List.of(
            spark.applicationId(),
            UserGroupInformation.getCurrentUser().getUserName(),
            files.location(),
            purpose);
    CachedModel<T> entry = find(key);
    boolean keeps = entry != null && files.areUnchanged(entry.stamps);
    if (entry == null || !keeps) {
      long startMillis = System.currentTimeMillis();
      ModelFiles watched = files.withNoStamps();
      entry = new CachedModel<>(loader.load(watched), watched.stamps());
      keeps = entry.stamps.values().stream().allMatch(stamp -> stamp.isSettled(startMillis));
    }
    // So that a cache around this one depends on the same files.
    entry.stamps.forEach(files.stamps()::putIfAbsent);
    put(key, keeps ? entry : null);
    return entry.value;
  }

  private synchronized @Nullable CachedModel<T> find(Object key) {
    return entries.get(key);
  }

  private synchronized void put(Object key, @Nullable CachedModel<T> entry) {
    entries.remove(key);
    if (entry != null) {
      entries.put(key, entry);
    }
    if (entries.size() > MAX_ENTRIES) {
      entries.remove(entries.keySet().iterator().next());
    }
  }
}
