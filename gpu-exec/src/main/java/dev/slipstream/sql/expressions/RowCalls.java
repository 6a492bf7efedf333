package dev.slipstream.sql.expressions;

import dev.slipstream.model.engine.Tally;
import dev.slipstream.model.tensor.Tensor;
import dev.slipstream.sql.engine.Callee;
import dev.slipstream.sql.engine.Submissions;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.spark.TaskContext;
import org.apache.spark.util.TaskCompletionListener;

/**
 * Runs the calls that are not batched. A task keeps its handle until it ends, so that its model is
 * not evicted, and loaded again, between two rows.
 */
final class RowCalls {
  private record Key(TaskContext task, Callee callee) {}

  private static final Map<Key, Submissions> OPEN = new ConcurrentHashMap<>();

  private RowCalls() {}

  static List<Tensor> run(Callee callee, List<Tensor> inputs) {
    TaskContext task = TaskContext.get();
    if (task == null) {
      try (Submissions once = new Submissions(callee, Tally.NONE)) {
        return once.run(inputs);
      }
    }
    return heldBy(new Key(task, callee)).run(inputs);
  }

  private static Submissions heldBy(Key key) {
    Submissions fresh = new Submissions(key.callee, Tally.NONE);
    Submissions held = OPEN.putIfAbsent(key, fresh);
    if (held != null) {
      return held;
    }
    key.task.addTaskCompletionListener(
        (TaskCompletionListener)
            ended -> {
              OPEN.remove(key);
              fresh.close();
            });
    return fresh;
  }
}
