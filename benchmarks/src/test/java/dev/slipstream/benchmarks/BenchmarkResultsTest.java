package dev.slipstream.benchmarks;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.slipstream.harness.Tpch;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import javax.xml.parsers.DocumentBuilderFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.w3c.dom.Document;

class BenchmarkResultsTest {
  private static JobTiming timing(String job, String contender, Double... seconds) {
    return new JobTiming(job, contender, List.of(seconds), Map.of());
  }

  @Test
  void sumsTpchByPassAndKeepsAPeersNameAsText(@TempDir Path folder) throws Exception {
    BenchmarkResults results = new BenchmarkResults("local", 1);
    results.add(
        BenchmarkPart.TPCH,
        List.of(
            timing("q1", "stock", 1.0, 5.0, 2.0),
            timing("q2", "stock", 5.0, 1.0, 2.0),
            timing("q1", "<a&b>", 1.0, 1.0, 1.0),
            timing("q2", "<a&b>", 2.0, 2.0, 2.0)));
    results.writeTo(folder);

    JsonNode total =
        new ObjectMapper().readTree(folder.resolve("results.json").toFile()).at("/results/1");
    assertThat(total.get("job").asText()).isEqualTo("all 22 queries");
    assertThat(total.get("speedUp").asDouble()).isEqualTo(2.0);

    Document chart =
        DocumentBuilderFactory.newDefaultInstance()
            .newDocumentBuilder()
            .parse(folder.resolve("results.svg").toFile());
    assertThat(chart.getDocumentElement().getTextContent()).contains("<a&b>", "tpch: q2");
    assertThat(chart.getElementsByTagName("circle").getLength())
        .as("three races and the key")
        .isEqualTo(4);
  }

  @Test
  void everyQueryIsOneStatement() throws IOException {
    for (String name : BenchmarkJobs.TPCH) {
      assertThat(Tpch.query(name).replaceAll("--.*", ""))
          .doesNotContain("CREATE")
          .doesNotContainPattern(";\\s*\\S");
    }
  }
}
