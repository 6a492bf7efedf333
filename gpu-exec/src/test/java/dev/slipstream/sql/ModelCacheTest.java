package dev.slipstream.sql;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slipstream.common.conf.GpuMode;
import dev.slipstream.model.onnx.ModelText;
import dev.slipstream.model.text.Encoders;
import java.io.File;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A model's files are read once while they stay as they are, and again when they change. */
class ModelCacheTest {
  private static final List<String> OPENED = new CopyOnWriteArrayList<>();
  private static final FileTime LONG_AGO = FileTime.fromMillis(1_000_000);

  @TempDir private Path folder;

  /** This host's files under another scheme. */
  public static final class CountingFileSystem extends RawLocalFileSystem {
    @Override
    public URI getUri() {
      return URI.create("counting:///");
    }

    @Override
    public FSDataInputStream open(org.apache.hadoop.fs.Path path, int bufferBytes)
        throws IOException {
      OPENED.add(path.getName());
      return super.open(path, bufferBytes);
    }
  }

  @Test
  void anUnchangedFileIsReadOnce() throws IOException {
    for (File file :
        org.apache.commons.io.FileUtils.listFiles(
            Encoders.copy("bert", folder).toFile(), null, true)) {
      Files.setLastModifiedTime(file.toPath(), LONG_AGO);
    }
    Map<String, Object> settings =
        Map.of("spark.hadoop.fs.counting.impl", CountingFileSystem.class.getName());
    try (ScoringSession session = new ScoringSession(GpuMode.OFF, settings)) {
      String query = "SELECT embed_text('counting://" + folder + "', 'a'%s)[0]";
      Object first = session.value(query.formatted(""));
      assertThat(OPENED).containsOnlyOnce("model.onnx", "tokenizer.json");
      OPENED.clear();
      System.gc();
      assertThat(session.value(query.formatted(""))).isEqualTo(first);
      assertThat(OPENED).isEmpty();
      assertThat(session.value(query.formatted(", pooling => 'mean'"))).isNotEqualTo(first);
      assertThat(OPENED).doesNotContain("model.onnx");

      // Two changes within one tick of the file system's clock.
      Path pooling = folder.resolve("1_Pooling/config.json");
      FileTime now = FileTime.fromMillis(System.currentTimeMillis() + 60_000);
      Files.setLastModifiedTime(Files.writeString(pooling, "{\"pooling_mode\": \"max\"}"), now);
      assertThat(session.value(query.formatted(""))).isNotEqualTo(first);
      Files.setLastModifiedTime(Files.writeString(pooling, "{\"pooling_mode\": \"cls\"}"), now);
      assertThat(session.value(query.formatted(""))).isEqualTo(first);

      Files.setLastModifiedTime(pooling, LONG_AGO);
      session.sql(query.formatted(""));
      Files.writeString(folder.resolve("onnx/model.onnx"), "broken");
      assertThatThrownBy(() -> session.sql(query.formatted("")))
          .hasMessageContaining("not an ONNX model");
    }
  }

  @Test
  void aLocalFileIsReadAgainThoughItsSizeAndTimeWereKept() throws Exception {
    Path model = ModelText.write(folder, "in x FLOAT ?,1; y = Abs x; out y FLOAT ?,1");
    byte[] other =
        Files.readAllBytes(ModelText.write(folder, "in x FLOAT ?,1; y = Neg x; out y FLOAT ?,1"));
    Files.setLastModifiedTime(model, LONG_AGO);
    // Until then, the file is read each time.
    Thread.sleep(2100);
    try (ScoringSession session = new ScoringSession(GpuMode.OFF)) {
      String query = "SELECT onnx_predict('" + model + "', 2)";
      assertThat(session.value(query)).isEqualTo(2f);
      Files.setLastModifiedTime(Files.write(model, other), LONG_AGO);
      assertThat(session.value(query)).isEqualTo(-2f);
    }
  }
}
