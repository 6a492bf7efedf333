package dev.slipstream.sql.expressions;

import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.tensor.Tensor;
import dev.slipstream.sql.engine.SqlFunctionTarget;
import dev.slipstream.sql.engine.TaskEngineHandle;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.TaskContext;
import org.apache.spark.util.TaskCompletionListener;

/**
 * Runs the calls that are not batched. A task keeps its handle until it ends, so that its model is
 * not evicted, and loaded again, between two rows.
 */
final class RowByRowEvaluator {
  private record Key(TaskContext task, SqlFunctionTarget target) {}

  private static final Map<Key, TaskEngineHandle> OPEN = new ConcurrentHashMap<>();

  private RowByRowEvaluator() {}

  static List<Tensor> run(SqlFunctionTarget target, List<Tensor> inputs) {
    TaskContext task = TaskContext.get();
    if (task == null) {
      try (TaskEngineHandle once = new TaskEngineHandle(target, EngineMetrics.NONE)) {
        return once.run(inputs);
      }
    }
    Key key = new Key(task, target);
    TaskEngineHandle fresh = new TaskEngineHandle(target, EngineMetrics.NONE);
    TaskEngineHandle held = OPEN.putIfAbsent(key, fresh);
    if (held != null) {
      return held.run(inputs);
    }
    TaskCompletionListener release =
        ended -> {
          OPEN.remove(key);
          fresh.close();
        };
    task.addTaskCompletionListener(release);
    return fresh.run(inputs);
  }
}
