package dev.slipstream.shuffle.peer;

import java.io.IOException;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.FallbackStorage;

/** Leads from the place that the tracker names for an output to the executor that wrote it. */
@FunctionalInterface
public interface ExecutorAddressResolver {
  /** Throws where there is no such executor. */
  BlockManagerId executorAt(BlockManagerId place) throws IOException;

  /** With no shuffle service, the tracker names executors, or the storage that they leave to. */
  static ExecutorAddressResolver asTracked() {
    return place -> {
      if (place.equals(FallbackStorage.FALLBACK_BLOCK_MANAGER_ID())) {
        throw new IOException("it is the fallback storage");
      }
      return place;
    };
  }
}
