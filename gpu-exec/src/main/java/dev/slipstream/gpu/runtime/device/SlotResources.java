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
import dev.slipstream.gpu.cuda.cublas.CublasHandle;
import dev.slipstream.gpu.cuda.driver.CudaException;
import dev.slipstream.gpu.plan.LaunchPlan;
import dev.slipstream.gpu.runtime.bucket.BucketPlan;
import dev.slipstream.gpu.runtime.bucket.LruMap;
import dev.slipstream.gpu.runtime.bucket.SlotSize;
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
public final class SlotResources implements AutoCloseable {
  /** How a batch's launches were made. */
  public enum RunKind {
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

  private final CloseableStack resources;
  private final CudaStream stream;
  private final DeviceMemory arena;
  private final PinnedMemory pinned;
  private final PlanLinker linker;
  private final Map<Mark, CudaEvent> marks = new EnumMap<>(Mark.class);
  private final LruMap<BucketPlan, Linked> linked =
      new LruMap<>(SlotSize.MAX_GRAPHS, Linked::close);

  private SlotResources(
      CudaContext context, LoadedProgram program, SlotSize slotSize, CloseableStack resources) {
    this.resources = resources;
    this.arena = resources.own(context.allocate(slotSize.arenaBytes()));
    this.pinned = resources.own(context.allocatePinned(slotSize.pinnedBytes()));
    this.stream = resources.own(context.newStream());
    CublasHandle blas = slotSize.usesBlas() ? resources.own(CublasHandle.open(stream)) : null;
    this.linker = new PlanLinker(program, stream, arena, blas);
    for (Mark mark : Mark.values()) {
      marks.put(mark, resources.own(context.newEvent()));
    }
    // Closed in reverse: the stream is drained, then the graphs go, then what they point to.
    resources.own(linked::clear);
    resources.own(this::drainBeforeClose);
  }

  static SlotResources open(
      CudaContext context,
      DeviceMemoryBudget budget,
      MemoryBudget host,
      LoadedProgram program,
      SlotSize slotSize) {
    CloseableStack resources = new CloseableStack();
    try {
      resources.own(budget.take(slotSize.deviceBytes()));
      resources.own(host.claim(MemoryBudget.Use.PINNED, slotSize.pinnedBytes(), "a pinned buffer"));
      return new SlotResources(context, program, slotSize, resources);
    } catch (RuntimeException | Error e) {
      resources.close();
      throw e;
    }
  }

  /** Queues the copy in, the launches and the copy out, and does not wait for them. */
  RunKind start(BatchRequest request) {
    BucketPlan bucket = request.bucket();
    Linked known = linked.get(bucket);
    Runnable launches = known == null ? linker.link(bucket.plan()) : known.launches;
    GraphExecutable graph = known == null ? null : known.graph;
    PinnedBufferCopier.write(request, pinned.bytes());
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
      return graph == null ? RunKind.PLAIN : RunKind.REPLAYED;
    }
    if (request.launchMode() == LaunchMode.PLAIN) {
      linked.put(bucket, new Linked(launches, null));
      return RunKind.PLAIN;
    }
    capture(bucket, launches);
    return RunKind.PLAIN_THEN_CAPTURED;
  }

  void drain() {
    stream.synchronize();
  }

  /** Reads the batch that was started last, once the stream is drained. */
  Result read(BatchRequest request) {
    List<Tensor> outputs = PinnedBufferCopier.read(request, pinned.bytes());
    if (!request.timed()) {
      return new Result(outputs, 0, 0);
    }
    long computeNanos = event(Mark.COMPUTED).nanosSince(event(Mark.COPIED_IN));
    long totalNanos = event(Mark.COPIED_OUT).nanosSince(event(Mark.STARTED));
    return new Result(outputs, Math.max(0, totalNanos - computeNanos), computeNanos);
  }

  @Override
  public void close() {
    resources.close();
  }

  /** The plain run before this has loaded every kernel, which a capture would not allow. */
  private void capture(BucketPlan bucket, Runnable launches) {
    try (CudaGraph captured = stream.capture(CaptureMode.THREAD_LOCAL, launches)) {
      GraphExecutable graph = captured.instantiate(stream);
      linked.put(bucket, new Linked(launches, graph));
      graph.upload(stream);
    }
  }

  private void copyIn(BucketPlan bucket) {
    List<LaunchPlan.Binding> inputs = bucket.plan().inputs();
    for (int i = 0; i < inputs.size(); i++) {
      LaunchPlan.Binding input = inputs.get(i);
      stream.copy(pinned, bucket.pinnedInput(i), arena, input.offset(), input.bytes());
    }
  }

  private void copyOut(BatchRequest request) {
    BucketPlan bucket = request.bucket();
    List<LaunchPlan.Binding> outputs = bucket.plan().outputs();
    for (int i = 0; i < outputs.size(); i++) {
      LaunchPlan.Binding output = outputs.get(i);
      int bytes = PinnedBufferCopier.realBytes(request, output);
      stream.copy(arena, output.offset(), pinned, bucket.pinnedOutput(i), bytes);
    }
    OptionalLong flag = bucket.plan().errorFlag();
    if (flag.isPresent()) {
      stream.copy(arena, flag.getAsLong(), pinned, bucket.pinnedErrorFlag(), Integer.BYTES);
    }
  }

  private void mark(BatchRequest request, Mark mark) {
    if (request.timed()) {
      stream.record(event(mark));
    }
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
