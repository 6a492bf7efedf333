package dev.slipstream.gpu.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.slipstream.gpu.cuda.CudaGraph.Edge;
import dev.slipstream.gpu.cuda.CudaGraph.Node;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** What holds for captures and graphs, on the emulated driver and on a real one. */
@Tag(TestGpu.BUNDLED)
class GraphContractTest extends DriverFixture {
  private static final int CAPTURE_UNSUPPORTED = 900;
  private static final int CAPTURE_INVALIDATED = 901;
  private static final int CAPTURE_UNJOINED = 904;

  private DeviceMemory x;
  private DeviceMemory y;
  private KernelLaunch addX;

  @BeforeEach
  void allocate() {
    x = floatsOnDevice(1);
    y = floatsOnDevice(0);
    addX = axpy(1, x, y);
  }

  @ParameterizedTest
  @EnumSource
  void aCaptureRunsNothingAndEachReplayReadsFreshInput(CaptureMode mode) {
    PinnedMemory host = own(context.allocatePinned(8));
    CudaGraph graph =
        stream.capture(
            mode,
            () -> {
              assertThat(stream.captureStatus()).isEqualTo(CaptureStatus.ACTIVE);
              stream.copy(host, 0, x, 0, 4);
              stream.launch(addX);
              stream.copy(y, 0, host, 4, 4);
            });
    GraphExecutable executable = own(graph.instantiate(stream));
    graph.close();
    assertThat(stream.captureStatus()).isEqualTo(CaptureStatus.NONE);
    assertThat(floats(y)).containsExactly(0);
    for (int i = 1; i <= 4; i++) {
      host.bytes().putFloat(0, i);
      stream.launch(executable);
      stream.synchronize();
      assertThat(host.bytes().getFloat(4)).isEqualTo(i * (i + 1) / 2f);
    }
  }

  @ParameterizedTest
  @EnumSource
  void waitingForTheStreamRuinsItsCaptureInEveryMode(CaptureMode mode) {
    Runnable work =
        () -> {
          assertThat(refusal(stream::synchronize).code()).isEqualTo(CAPTURE_UNSUPPORTED);
          assertThat(stream.captureStatus()).isEqualTo(CaptureStatus.INVALIDATED);
        };
    assertThat(refusal(() -> stream.capture(mode, work)).code()).isEqualTo(CAPTURE_INVALIDATED);
    assertStreamIsUsable();
  }

  @ParameterizedTest
  @CsvSource({
    "GLOBAL, false, false", "GLOBAL, true, false",
    "THREAD_LOCAL, false, false", "THREAD_LOCAL, true, true",
    "RELAXED, false, true", "RELAXED, true, true"
  })
  void theModeSaysWhoMayAllocate(CaptureMode mode, boolean elsewhere, boolean allowed) {
    Supplier<Throwable> allocate = () -> catchThrowable(() -> own(context.allocate(8)));
    AtomicReference<Throwable> failure = new AtomicReference<>();
    Throwable ending =
        catchThrowable(
            () ->
                own(
                    stream.capture(
                        mode,
                        () ->
                            failure.set(elsewhere ? onAnotherThread(allocate) : allocate.get()))));
    if (allowed) {
      assertThat(failure.get()).isNull();
      assertThat(ending).isNull();
    } else {
      assertThat(failure.get()).hasMessageContaining("CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED");
      assertThat(ending).hasMessageContaining("CUDA_ERROR_STREAM_CAPTURE_INVALIDATED");
    }
    assertStreamIsUsable();
  }

  @Test
  void anExceptionEndsTheCaptureAndIsThrownOn() {
    RuntimeException mine = new IllegalStateException("mine");
    Runnable work =
        () -> {
          stream.launch(addX);
          throw mine;
        };
    assertThatThrownBy(() -> capture(work)).isSameAs(mine).hasNoSuppressedExceptions();
    assertStreamIsUsable();
  }

  @Test
  void waitingForTheContextInOnesOwnCaptureFailsAndDoesNotHang() {
    assertThat(refusal(() -> capture(context::synchronize)).code()).isEqualTo(CAPTURE_UNSUPPORTED);
    assertStreamIsUsable();
  }

  private void assertStreamIsUsable() {
    assertThat(stream.captureStatus()).isEqualTo(CaptureStatus.NONE);
    stream.launch(addX);
    stream.launch(own(capture(() -> stream.launch(addX)).instantiate(stream)));
    assertThat(floats(y)).containsExactly(2);
  }

  @Test
  void everyTypeOfNodeIsListedInOrderAndRuns() throws IOException {
    CudaEvent before = own(context.newEvent());
    CudaEvent after = own(context.newEvent());
    AtomicInteger calls = new AtomicInteger();
    HostFunction count = own(new HostFunction(calls::incrementAndGet));
    stream.record(before);
    CudaGraph graph =
        capture(
            () -> {
              stream.awaitAsNode(before);
              stream.fill(y, 0, 4, (byte) 0);
              stream.launch(addX);
              stream.copy(y, 0, x, 0, 4);
              stream.launch(count);
              stream.recordAsNode(after);
            });
    Node last =
        graph.nodes().stream()
            .filter(node -> node.type() == GraphNodeType.EVENT_RECORD)
            .findAny()
            .orElseThrow();
    graph.addChild(capture(() -> stream.launch(addX)), List.of(graph.addEmpty(List.of(last))));

    assertThat(graph.nodes()).hasSize(8);
    assertThat(describe(graph.edges()))
        .containsExactlyInAnyOrder(
            "WAIT_EVENT MEMSET",
            "MEMSET KERNEL",
            "KERNEL MEMCPY",
            "MEMCPY HOST",
            "HOST EVENT_RECORD",
            "EVENT_RECORD EMPTY",
            "EMPTY GRAPH");
    assertThat(graph.toDot()).contains("digraph", "contract_axpy", "->");
    stream.launch(own(graph.instantiate(stream)));
    after.synchronize();
    assertThat(calls).hasValue(1);
    assertThat(floats(y)).containsExactly(2);
    assertThat(after.nanosSince(before)).isPositive();
  }

  private static List<String> describe(List<Edge> edges) {
    return edges.stream().map(edge -> edge.from().type() + " " + edge.to().type()).toList();
  }

  @Test
  void anEmptyGraphHasNothingAndTakesNoNodeOfAnother() {
    CudaGraph empty = own(context.newGraph());
    assertThat(empty.nodes()).isEmpty();
    assertThat(empty.edges()).isEmpty();
    List<Node> foreign = capture(() -> stream.launch(addX)).nodes();
    assertThatThrownBy(() -> empty.addEmpty(foreign)).hasMessageContaining("nodes of this graph");
  }

  @Test
  void aSecondStreamForksAndMustJoin() {
    CudaStream side = own(context.newStream());
    CudaEvent forked = own(context.newEvent());
    CudaEvent joined = own(context.newEvent());
    DeviceMemory filled = onDevice(0);
    Runnable fork =
        () -> {
          stream.record(forked);
          side.await(forked);
          side.fill(filled, 0, 4, (byte) -1);
          stream.launch(addX);
        };
    CudaGraph graph =
        capture(
            () -> {
              fork.run();
              side.record(joined);
              stream.await(joined);
              stream.copy(filled, 0, x, 0, 4);
            });
    assertThat(describe(graph.edges())).containsExactlyInAnyOrder("KERNEL MEMCPY", "MEMSET MEMCPY");
    stream.launch(own(graph.instantiate(stream)));
    assertThat(ints(x)).containsExactly(-1);
    assertThat(refusal(() -> capture(fork)).code()).isEqualTo(CAPTURE_UNJOINED);
  }

  @ParameterizedTest
  @EnumSource
  void aGraphRunsWithEachFlag(GraphInstantiateFlag flag) {
    GraphExecutable executable = own(capture(() -> stream.launch(addX)).instantiate(stream, flag));
    assertThat(executable.flags())
        .isEqualTo(flag == GraphInstantiateFlag.UPLOAD ? Set.of() : Set.of(flag));
    executable.upload(stream);
    stream.launch(executable);
    assertThat(floats(y)).containsExactly(1);
  }

  @Test
  void deviceLaunchHasItsLimits() {
    CudaGraph kernel = capture(() -> stream.launch(addX));
    assertThat(
            refusal(
                () ->
                    kernel.instantiate(
                        stream,
                        GraphInstantiateFlag.DEVICE_LAUNCH,
                        GraphInstantiateFlag.AUTO_FREE_ON_LAUNCH)))
        .hasMessageContaining("[DEVICE_LAUNCH, AUTO_FREE_ON_LAUNCH]");
    HostFunction nothing = own(new HostFunction(() -> {}));
    CudaGraph host =
        capture(
            () -> {
              stream.launch(addX);
              stream.launch(nothing);
            });
    assertThat(refusal(() -> host.instantiate(stream, GraphInstantiateFlag.DEVICE_LAUNCH)))
        .hasMessageEndingWith("CUgraphInstantiateResult 3");
  }

  @Test
  void anUpdateChangesLaterLaunchesOnlyAndAFailedOneNothing() {
    GraphExecutable executable = own(capture(() -> stream.launch(addX)).instantiate(stream));
    KernelLaunch addTenX = axpy(10, x, y);
    stream.launch(executable);
    assertThat(executable.update(capture(() -> stream.launch(addTenX))))
        .isEqualTo(GraphUpdateResult.SUCCESS);
    stream.launch(executable);
    assertThat(executable.update(capture(() -> List.of(addX, addX).forEach(stream::launch))))
        .isEqualTo(GraphUpdateResult.ERROR_TOPOLOGY_CHANGED);
    assertThat(executable.update(capture(() -> stream.fill(y, 0, 4, (byte) 0))))
        .isEqualTo(GraphUpdateResult.ERROR_NODE_TYPE_CHANGED);
    stream.launch(executable);
    assertThat(floats(y)).containsExactly(21);
  }

  @Test
  void launchesOfOneExecutableKeepTheirOrderAcrossStreams() {
    GraphExecutable executable = own(capture(() -> stream.launch(addX)).instantiate(stream));
    own(context.newStream()).launch(executable);
    stream.launch(executable);
    assertThat(floats(y)).containsExactly(2);
  }

  @Test
  void aWaitForTheContextOnAnotherThreadSparesACapture() throws InterruptedException {
    Thread waiter = new Thread(context::synchronize);
    CudaGraph graph =
        capture(
            () -> {
              waiter.start();
              while (waiter.isAlive() && waiter.getState() != Thread.State.WAITING) {
                Thread.yield();
              }
              stream.launch(addX);
            });
    waiter.join();
    assertThat(graph.nodes()).hasSize(1);
  }
}
