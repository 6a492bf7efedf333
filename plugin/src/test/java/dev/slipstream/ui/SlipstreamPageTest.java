package dev.slipstream.ui;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.report.ReportAggregator;
import dev.slipstream.report.UiSnapshot;
import java.io.IOException;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import javax.xml.xpath.XPathFactory;
import org.apache.spark.scheduler.SparkListenerEvent;
import org.apache.spark.util.JsonProtocol;
import org.junit.jupiter.api.Test;
import org.xml.sax.InputSource;

/** From an event log of the first format, which must open for ever, to the page. */
class SlipstreamPageTest {
  private static List<String> logLines() throws IOException {
    return Files.readAllLines(Path.of("src/test/resources/event-format-1.jsonl"));
  }

  private static Optional<UiSnapshot> replay(List<String> lines) {
    EventLogReplay replay = new EventLogReplay();
    lines.forEach(line -> replay.onOtherEvent(JsonProtocol.sparkEventFromJson(line)));
    return replay.snapshot();
  }

  private static String textAt(UiSnapshot snapshot, String path) throws Exception {
    String page = "<body>" + SlipstreamPage.render(snapshot) + "</body>";
    return XPathFactory.newInstance()
        .newXPath()
        .evaluate(path, new InputSource(new StringReader(page)));
  }

  @Test
  void whatIsWrittenTodayIsTheFirstFormat() throws IOException {
    for (String line : logLines()) {
      SparkListenerEvent event = JsonProtocol.sparkEventFromJson(line);
      assertThat(JsonProtocol.sparkEventToJsonString(event)).isEqualTo(line);
    }
  }

  @Test
  void thePageShowsAllOfTheLog() throws Exception {
    UiSnapshot snapshot = replay(logLines()).orElseThrow();
    assertThat(textAt(snapshot, "//*[@id='slipstream-bytes']/rect[2]/title"))
        .isEqualTo("shared memory: 3.0 KiB");
    assertThat(textAt(snapshot, "//*[@id='slipstream-links']/rect[2]/title"))
        .isEqualTo("Executor 1 reads 0 by tcp");
    assertThat(textAt(snapshot, "//*[@id='slipstream-arena']/path[1]/@d")).contains("H590.0V85.0");
    assertThat(textAt(snapshot, "//*[@id='slipstream-models']//td[4]")).isEqualTo("1,200");
    assertThat(textAt(snapshot, "//*[@id='slipstream-stages']/tbody/tr[1]/td[1]"))
        .isEqualTo("5 (retry 1)");
    assertThat(textAt(snapshot, "//*[@id='slipstream-stages']/tbody/tr[2]/td[4]"))
        .isEqualTo("3.0 KiB");
  }

  @Test
  void aUsersTextStaysText() throws Exception {
    UiSnapshot snapshot = replay(logLines()).orElseThrow();
    assertThat(textAt(snapshot, "count(//script)")).isEqualTo("0");
    assertThat(textAt(snapshot, "//*[@id='slipstream-fallbacks']//td[3]"))
        .isEqualTo("the model <script>alert('%s')</script>.onnx");
  }

  @Test
  void anApplicationThatHasDoneNothingHasAPage() throws Exception {
    assertThat(
            textAt(new ReportAggregator("1", () -> 0).snapshot(), "//*[@id='slipstream-summary']"))
        .isEqualTo("Nothing was shuffled.");
  }

  @Test
  void aLaterFormatIsPassedOver() throws IOException {
    assertThat(replay(List.of(logLines().get(1).replace("\"format\":1", "\"format\":2"))))
        .isEmpty();
  }
}
