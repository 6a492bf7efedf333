package dev.slipstream.shuffle.store.eviction;

import dev.slipstream.common.compat.ScalaCollections;
import java.util.BitSet;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerEvent;
import org.apache.spark.scheduler.SparkListenerJobEnd;
import org.apache.spark.scheduler.SparkListenerJobStart;
import org.apache.spark.scheduler.SparkListenerStageCompleted;
import org.apache.spark.scheduler.StageInfo;
import org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionEnd;
import org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionStart;
import org.jspecify.annotations.Nullable;

/**
 * Follows the driver's jobs to tell which shuffles are idle: read, or given up, and not needed by
 * any running or pending stage. An owner cannot tell, because it never sees a one-sided read.
 *
 * <p>The answer only decides what is evicted, so a late or lost event costs time and nothing else.
 */
public final class IdleShuffleTracker extends SparkListener {
  private static final String SQL_START =
      "org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionStart";
  private static final String SQL_END =
      "org.apache.spark.sql.execution.ui.SparkListenerSQLExecutionEnd";

  private final BitSet written = new BitSet();
  private final BitSet finished = new BitSet();

  /** By job and then by unfinished stage, the shuffles that the stage reads. */
  private final Map<Integer, Map<Integer, List<Integer>>> pendingReads = new HashMap<>();

  /** By running query. AQE writes a shuffle in one job and reads it in a later one, or never. */
  private final Map<String, Set<Integer>> shufflesByQuery = new HashMap<>();

  @Override
  public synchronized void onJobStart(SparkListenerJobStart job) {
    List<StageInfo> stages = ScalaCollections.toList(job.stageInfos());
    Map<Integer, Integer> shuffleByStage = new HashMap<>();
    for (StageInfo stage : stages) {
      shuffleOf(stage).ifPresent(shuffle -> shuffleByStage.put(stage.stageId(), shuffle));
    }
    Map<Integer, List<Integer>> reads = new HashMap<>();
    for (StageInfo stage : stages) {
      boolean willBeSkipped = shuffleOf(stage).filter(written::get).isPresent();
      if (!willBeSkipped) {
        reads.put(
            stage.stageId(),
            ScalaCollections.toList(stage.parentIds()).stream()
                .map(parent -> shuffleByStage.get((Integer) parent))
                .filter(Objects::nonNull)
                .toList());
      }
    }
    pendingReads.put(job.jobId(), reads);
    String query =
        job.properties() == null ? null : job.properties().getProperty("spark.sql.execution.id");
    Set<Integer> ofQuery = shufflesByQuery.get(query);
    if (ofQuery != null) {
      ofQuery.addAll(shuffleByStage.values());
    }
  }

  private static Optional<Integer> shuffleOf(StageInfo stage) {
    return stage.shuffleDepId().isDefined()
        ? Optional.of((Integer) stage.shuffleDepId().get())
        : Optional.empty();
  }

  @Override
  public synchronized void onStageCompleted(SparkListenerStageCompleted event) {
    StageInfo stage = event.stageInfo();
    if (stage.failureReason().isEmpty()) {
      shuffleOf(stage).ifPresent(written::set);
      pendingReads.values().forEach(reads -> finish(reads.remove(stage.stageId())));
    }
  }

  @Override
  public synchronized void onJobEnd(SparkListenerJobEnd job) {
    Map<Integer, List<Integer>> reads = pendingReads.remove(job.jobId());
    if (reads != null) {
      reads.values().forEach(this::finish);
    }
  }

  @Override
  public synchronized void onOtherEvent(SparkListenerEvent event) {
    // By name, since Spark SQL need not be on the class path.
    String type = event.getClass().getName();
    if (type.equals(SQL_START)) {
      shufflesByQuery.put(
          Long.toString(((SparkListenerSQLExecutionStart) event).executionId()), new HashSet<>());
    } else if (type.equals(SQL_END)) {
      long query = ((SparkListenerSQLExecutionEnd) event).executionId();
      finish(shufflesByQuery.remove(Long.toString(query)));
    }
  }

  private void finish(@Nullable Collection<Integer> shuffles) {
    if (shuffles != null) {
      shuffles.forEach(finished::set);
    }
  }

  public synchronized int[] idleAmong(int[] shuffleIds) {
    Set<Integer> needed = new HashSet<>();
    pendingReads.values().forEach(reads -> reads.values().forEach(needed::addAll));
    return IntStream.of(shuffleIds)
        .filter(id -> finished.get(id) && !needed.contains(id))
        .toArray();
  }
}
