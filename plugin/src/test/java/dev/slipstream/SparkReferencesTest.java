package dev.slipstream;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.common.compat.LinkageCheck;
import java.nio.charset.StandardCharsets;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A list that the build left out, or cut short, would pass on any Spark. */
class SparkReferencesTest {
  @ParameterizedTest
  @CsvSource({
    "shuffle, org/apache/spark/util/ThreadUtils newDaemonCachedThreadPool",
    "sql, org/apache/spark/sql/execution/metric/SQLMetric add"
  })
  void theBuildListsWhatWeUseAndThisSparkHasIt(String list, String deepInside) {
    assertThat(getClass().getResourceAsStream("/META-INF/slipstream/" + list + ".references"))
        .asString(StandardCharsets.UTF_8)
        .contains(deepInside);
    assertThat(LinkageCheck.whyNot(list)).isEmpty();
  }
}
