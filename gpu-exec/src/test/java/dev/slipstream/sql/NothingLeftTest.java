package dev.slipstream.sql;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.sun.jna.Platform;
import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.common.memory.MemoryBudget;
import dev.slipstream.gpu.cuda.TestGpu;
import dev.slipstream.model.engine.EngineMetrics;
import dev.slipstream.model.onnx.Proto;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.spark.SparkEnv;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

/** The fixture also fails this if a context, stream, graph or allocation of the driver is left. */
@ExtendWith(TestGpu.class)
class NothingLeftTest {
  private static final String OUR_FOLDERS = "slipstream-model";
  private static final int KEPT_MODELS = 8;
  private static final int MORE_VERSIONS =
      "true".equals(System.getenv("SLIPSTREAM_FULL_TESTS")) ? 500 : 4;

  @TempDir Path folder;

  @Test
  void manyVersionsStayFlatAndEachContextLeavesNothing() throws Exception {
    assumeTrue(Platform.isLinux(), "needs /proc");
    Files.copy(
        ScoringSession.MODELS.resolve("torch-mlp/model.onnx.data"),
        folder.resolve("model.onnx.data"));
    List<Double> answers = new ArrayList<>();
    for (GpuMode mode : List.of(GpuMode.OFF, GpuMode.AUTO)) {
      try (ScoringSession session = new ScoringSession(mode, 2)) {
        for (int version = 0; version < KEPT_MODELS; version++) {
          answers.add(score(session, mode, version));
        }
        Map<String, Long> full = held();
        assertThat(full.get(mode == GpuMode.OFF ? "ONNX_RUNTIME" : "pinned bytes")).isPositive();
        for (int more = 0; more < MORE_VERSIONS; more++) {
          answers.add(score(session, mode, KEPT_MODELS + more));
        }
        assertThat(held()).isEqualTo(full);
        assertThat(threadsOfTasks())
            .isBetween(mode == GpuMode.OFF ? KEPT_MODELS + 1L : 1, KEPT_MODELS + 4L);
        assertThat(new File(SparkEnv.get().blockManager().getLocalDiskDirs()[0]).list())
            .noneMatch(name -> name.startsWith(OUR_FOLDERS));
      }
      assertThat(held()).allSatisfy((what, count) -> assertThat(count).as(what).isZero());
      for (int patience = 600; patience > 0 && threadsOfTasks() > 0; patience--) {
        Thread.sleep(100);
      }
      assertThat(threadsOfTasks()).isZero();
    }
    assertThat(answers)
        .allSatisfy(answer -> assertThat(answer).isCloseTo(answers.get(0), within(1e-3)));
  }

  /** One call is batched, and the one in the lambda is not. */
  private double score(ScoringSession session, GpuMode mode, int version) throws IOException {
    Path file = folder.resolve("model.onnx");
    Files.copy(
        ScoringSession.MODELS.resolve("torch-mlp/model.onnx"),
        file,
        StandardCopyOption.REPLACE_EXISTING);
    int modelVersion = 5;
    Files.write(file, new Proto().add(modelVersion, version).bytes(), StandardOpenOption.APPEND);
    String call = "onnx_predict('" + file + "', array_repeat(float(%s), 16))[0]";
    ScoringSession.QueryResult result =
        session.run(
            "SELECT double(%s + transform(array(id), i -> %s)[0]) FROM range(1, 3, 1, 1)"
                .formatted(call.formatted("id"), call.formatted("i")));
    assertThat(
            result.count(
                mode == GpuMode.OFF ? EngineMetrics.Stat.CPU_ROWS : EngineMetrics.Stat.GPU_ROWS))
        .isEqualTo(2);
    return result.rows().get(0).getDouble(0);
  }

  private static Map<String, Long> held() throws IOException {
    Map<String, Long> held = new TreeMap<>();
    for (MemoryBudget.Use use : MemoryBudget.Use.values()) {
      held.put(use.name(), ScoringSession.BUDGET.usedBytes(use));
    }
    Stream.of("pinned bytes", "device bytes").forEach(name -> held.put(name, TestGpu.count(name)));

    try (Stream<Path> descriptors = Files.list(Path.of("/proc/self/fd"));
        Stream<String> mappings = Files.lines(Path.of("/proc/self/maps"))) {
      held.put(
          "files",
          Stream.concat(descriptors.map(NothingLeftTest::target), mappings)
              .filter(line -> line.contains(OUR_FOLDERS))
              .count());
    }
    return held;
  }

  /** A session has a native thread, which inherits the name of the task's that opened it. */
  private static long threadsOfTasks() throws IOException {
    try (Stream<Path> threads = Files.list(Path.of("/proc/self/task"))) {
      return threads.filter(thread -> name(thread).startsWith("Executor task")).count();
    }
  }

  private static String name(Path thread) {
    try {
      return Files.readString(thread.resolve("comm"));
    } catch (IOException endedMeanwhile) {
      return "";
    }
  }

  private static String target(Path descriptor) {
    try {
      return Files.readSymbolicLink(descriptor).toString();
    } catch (IOException closedMeanwhile) {
      return "";
    }
  }
}
