package dev.slipstream.gpu.runtime.device;

import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.gpu.cuda.CaptureMode;
import dev.slipstream.gpu.cuda.CudaContext;
import dev.slipstream.gpu.cuda.CudaGraph;
import dev.slipstream.gpu.cuda.CudaStream;
import dev.slipstream.gpu.cuda.DeviceMemory;
import dev.slipstream.gpu.cuda.GraphExecutable;
import dev.slipstream.gpu.cuda.PinnedMemory;
import dev.slipstream.gpu.cuda.cublas.CublasHandle;
import dev.slipstream.gpu.cuda.driver.CudaException;
import dev.slipstream.gpu.runtime.bucket.BucketPlan;
import dev.slipstream.gpu.runtime.bucket.LruMap;
import dev.slipstream.gpu.runtime.bucket.SlotSize;
import dev.slipstream.model.tensor.Tensor;
import java.util.List;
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

  private record Linked(PlanLinker.BatchCalls calls, @Nullable GraphExecutable graph) {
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

  // Two sets of events, since a capture begins while the plain run before it is under way.
  private final BatchTimer plainTimer;
  private final BatchTimer graphTimer;

  private final LruMap<BucketPlan, Linked> linked =
      new LruMap<>(SlotSize.MAX_GRAPHS, Linked::close);

  private SlotResources(
      CudaContext context, LoadedProgram program, SlotSize slotSize, CloseableStack resources) {
    this.resources = resources;
    this.arena = resources.own(context.allocate(slotSize.arenaBytes()));
    this.pinned = resources.own(context.allocatePinned(slotSize.pinnedBytes()));
    this.stream = resources.own(context.newStream());
    CublasHandle blas = slotSize.usesBlas() ? resources.own(CublasHandle.open(stream)) : null;
    this.linker = new PlanLinker(program, stream, arena, pinned, blas);
    this.plainTimer = new BatchTimer(context, resources, stream::record);
    this.graphTimer = new BatchTimer(context, resources, stream::recordAsNode);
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
      resources.own(budget.take(slotSize.deviceBytes(context.device())));
      resources.own(host.claim(MemoryBudget.Use.PINNED, slotSize.pinnedBytes(), "a pinned buffer"));
      return new SlotResources(context, program, slotSize, resources);
    } catch (RuntimeException | Error e) {
      resources.close();
      throw e;
    }
  }

  /** Queues the copy in, the launches and the copy out, which a graph holds all of. */
  RunKind start(BatchRequest request) {
    BucketPlan bucket = request.bucket();
    Linked known = linked.get(bucket);
    PinnedBufferCopier.write(request, pinned.bytes());
    if (known != null && known.graph != null) {
      stream.launch(known.graph);
      return RunKind.REPLAYED;
    }

    PlanLinker.BatchCalls calls = known == null ? linker.link(bucket) : known.calls;
    plainTimer.enqueue(calls);
    if (request.launchMode() == LaunchMode.REPLAY) {
      capture(bucket, calls);
      return RunKind.PLAIN_THEN_CAPTURED;
    }
    if (known == null) {
      linked.put(bucket, new Linked(calls, null));
    }
    return RunKind.PLAIN;
  }

  void drain() {
    stream.synchronize();
  }

  /** Reads the batch that was started last, once the stream is drained. */
  Result read(BatchRequest request, RunKind run) {
    List<Tensor> outputs = PinnedBufferCopier.read(request, pinned.bytes());
    if (!request.timed()) {
      return new Result(outputs, 0, 0);
    }
    BatchTimer timer = run == RunKind.REPLAYED ? graphTimer : plainTimer;
    long computeNanos = timer.computeNanos();
    return new Result(outputs, Math.max(0, timer.totalNanos() - computeNanos), computeNanos);
  }

  @Override
  public void close() {
    resources.close();
  }

  /** The plain run before this has loaded every kernel, which a capture would not allow. */
  private void capture(BucketPlan bucket, PlanLinker.BatchCalls calls) {
    try (CudaGraph captured =
        stream.capture(CaptureMode.THREAD_LOCAL, () -> graphTimer.enqueue(calls))) {
      GraphExecutable graph = captured.instantiate(stream);
      linked.put(bucket, new Linked(calls, graph));
      graph.upload(stream);
    }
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
