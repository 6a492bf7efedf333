package dev.slipstream.gpu.runtime.device;

import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.gpu.cuda.CaptureMode;
import dev.slipstream.gpu.cuda.CudaContext;
import dev.slipstream.gpu.cuda.CudaEvent;
import dev.slipstream.gpu.cuda.CudaGraph;
import dev.slipstream.gpu.cuda.CudaStream;
import dev.slipstream.gpu.cuda.DeviceMemory;
import dev.slipstream.gpu.cuda.GraphExecutable;
import dev.slipstream.gpu.cuda.PinnedMemory;
import dev.slipstream.gpu.cuda.cublas.Blas;
import dev.slipstream.gpu.cuda.driver.CudaException;
import dev.slipstream.gpu.plan.Plan;
import dev.slipstream.gpu.runtime.bucket.Bucket;
import dev.slipstream.gpu.runtime.bucket.RecentMap;
import dev.slipstream.gpu.runtime.bucket.Room;
import dev.slipstream.model.tensor.Tensor;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/**
 * What a slot owns on the device: a stream, a pinned buffer, an arena, a cuBLAS handle and a graph
 * for each bucket. Nothing in it ever moves. One thread at a time, and one batch at a time.
 */
public final class Pipeline implements AutoCloseable {
  /** How a batch's launches were made. */
  public enum Run {
    PLAIN,
    PLAIN_THEN_CAPTURED,
    REPLAYED
  }

  /** What a batch gave. The times are zero unless the request asked for them. */
  public record Result(List<Tensor> outputs, long copyNanos, long computeNanos) {}

  /** The points in a batch at which the time is taken. */
  private enum Mark {
    STARTED,
    COPIED_IN,
    COMPUTED,
    COPIED_OUT
  }

  private record Linked(Runnable launches, @Nullable GraphExecutable graph) {
    void close() {
      if (graph != null) {
        graph.close();
      }
    }
  }

  private final Resources resources;
  private final CudaStream stream;
  private final DeviceMemory arena;
  private final PinnedMemory pinned;
  private final Linker linker;
  private final Map<Mark, CudaEvent> marks = new EnumMap<>(Mark.class);
  private final RecentMap<Bucket, Linked> linked = new RecentMap<>(Room.MAX_GRAPHS, Linked::close);

  private Pipeline(CudaContext context, LoadedProgram program, Room room, Resources resources) {
    this.resources = resources;
    this.arena = resources.own(context.allocate(room.arenaBytes()));
    this.pinned = resources.own(context.allocatePinned(room.pinnedBytes()));
    this.stream = resources.own(context.newStream());
    Blas blas = room.usesBlas() ? resources.own(Blas.open(stream)) : null;
    this.linker = new Linker(program, stream, arena, blas);
    for (Mark mark : Mark.values()) {
      marks.put(mark, resources.own(context.newEvent()));
    }
    // Closed in reverse: the stream is drained, then the graphs go, then what they point to.
    resources.own(linked::clear);
    resources.own(this::drainBeforeClose);
  }

  static Pipeline open(
      CudaContext context, Budget budget, MemoryBudget host, LoadedProgram program, Room room) {
    Resources resources = new Resources();
    try {
      resources.own(budget.take(room.deviceBytes()));
      resources.own(host.claim(MemoryBudget.Use.PINNED, room.pinnedBytes(), "a pinned buffer"));
      return new Pipeline(context, program, room, resources);
    } catch (RuntimeException | Error e) {
      resources.close();
      throw e;
    }
  }

  /** Queues the copy in, the launches and the copy out, and does not wait for them. */
  Run start(Request request) {
    Bucket bucket = request.bucket();
    Linked known = linked.get(bucket);
    Runnable launches = known == null ? linker.link(bucket.plan()) : known.launches;
    GraphExecutable graph = known == null ? null : known.graph;
    Staging.write(request, pinned.bytes());
    mark(request, Mark.STARTED);
    copyIn(bucket);
    mark(request, Mark.COPIED_IN);
    if (graph == null) {
      launches.run();
    } else {
      stream.launch(graph);
    }
    mark(request, Mark.COMPUTED);
    copyOut(request);
    mark(request, Mark.COPIED_OUT);
    if (known != null) {
      return graph == null ? Run.PLAIN : Run.REPLAYED;
    }
    if (request.launching() == Launching.PLAIN) {
      linked.put(bucket, new Linked(launches, null));
      return Run.PLAIN;
    }
    capture(bucket, launches);
    return Run.PLAIN_THEN_CAPTURED;
  }

  void drain() {
    stream.synchronize();
  }

  /** Reads the batch that was started last, once the stream is drained. */
  Result read(Request request) {
    List<Tensor> outputs = Staging.read(request, pinned.bytes());
    if (!request.timed()) {
      return new Result(outputs, 0, 0);
    }
    long computeNanos = nanosBetween(Mark.COPIED_IN, Mark.COMPUTED);
    long totalNanos = nanosBetween(Mark.STARTED, Mark.COPIED_OUT);
    return new Result(outputs, Math.max(0, totalNanos - computeNanos), computeNanos);
  }

  @Override
  public void close() {
    resources.close();
  }

  /** The plain run before this has loaded every kernel, which a capture would not allow. */
  private void capture(Bucket bucket, Runnable launches) {
    try (CudaGraph captured = stream.capture(CaptureMode.THREAD_LOCAL, launches)) {
      GraphExecutable graph = captured.instantiate(stream);
      linked.put(bucket, new Linked(launches, graph));
      graph.upload(stream);
    }
  }

  private void copyIn(Bucket bucket) {
    List<Plan.Binding> inputs = bucket.plan().inputs();
    for (int i = 0; i < inputs.size(); i++) {
      Plan.Binding input = inputs.get(i);
      stream.copy(pinned, bucket.pinnedInput(i), arena, input.offset(), input.bytes());
    }
  }

  private void copyOut(Request request) {
    Bucket bucket = request.bucket();
    List<Plan.Binding> outputs = bucket.plan().outputs();
    for (int i = 0; i < outputs.size(); i++) {
      Plan.Binding output = outputs.get(i);
      int bytes = Staging.realBytes(request, output);
      stream.copy(arena, output.offset(), pinned, bucket.pinnedOutput(i), bytes);
    }
    OptionalLong flag = bucket.plan().errorFlag();
    if (flag.isPresent()) {
      stream.copy(arena, flag.getAsLong(), pinned, bucket.pinnedErrorFlag(), Integer.BYTES);
    }
  }

  private void mark(Request request, Mark mark) {
    if (request.timed()) {
      stream.record(event(mark));
    }
  }

  private long nanosBetween(Mark from, Mark to) {
    return event(to).nanosSince(event(from));
  }

  private CudaEvent event(Mark mark) {
    return Objects.requireNonNull(marks.get(mark));
  }

  private void drainBeforeClose() {
    try {
      drain();
    } catch (CudaException e) {
      // After a sticky error nothing runs any more, and the batch that met it has reported it.
      if (!e.isSticky()) {
        throw e;
      }
    }
  }
}
