package dev.slipstream.gpu.runtime.device;

import dev.slipstream.gpu.cuda.CudaContext;
import dev.slipstream.gpu.cuda.CudaEvent;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** The events before and after a batch's copy in, its launches and its copy out. */
final class BatchTimer {
  private final List<CudaEvent> events;
  private final Consumer<CudaEvent> recorder;

  BatchTimer(CudaContext context, CloseableStack owner, Consumer<CudaEvent> recorder) {
    this.events = Stream.generate(() -> owner.own(context.newEvent())).limit(4).toList();
    this.recorder = recorder;
  }

  void enqueue(PlanLinker.BatchCalls calls) {
    recorder.accept(events.get(0));
    calls.copyIn().run();
    recorder.accept(events.get(1));
    calls.launches().run();
    recorder.accept(events.get(2));
    calls.copyOut().run();
    recorder.accept(events.get(3));
  }

  long computeNanos() {
    return events.get(2).nanosSince(events.get(1));
  }

  long totalNanos() {
    return events.get(3).nanosSince(events.get(0));
  }
}
