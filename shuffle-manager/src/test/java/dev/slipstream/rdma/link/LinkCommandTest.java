package dev.slipstream.rdma.link;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.rdma.PathOptions;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.List;
import java.util.OptionalInt;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LinkCommandTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "server | expected server or client, and an address",
        "client 127.0.0.1 --sizes 5m | --sizes 5m: expected a whole number from 1 to 4",
        "client 127.0.0.1 --millis | --millis : expected a whole number",
        "client 127.0.0.1 --transport shm | expected auto, verbs or fabric",
        "client 127.0.0.1 --partition-key 8001 | expected a partition key in hexadecimal",
        "client 127.0.0.1 --colour red | --colour red: there is no such option"
      })
  void aBadArgumentIsNamed(String arguments, String complaint) {
    StringWriter printed = new StringWriter();
    PrintWriter writer = new PrintWriter(printed);
    assertThat(LinkCommand.run(List.of(arguments.split(" ")), writer, writer)).isEqualTo(2);
    assertThat(printed.toString()).contains(complaint, "usage: link server");
  }

  @Test
  void theMarksOfAPathReachTheDevice() {
    String typed = "client 127.0.0.1 --traffic-class 106 --service-level 3 --partition-key 0X800A";

    assertThat(LinkOptions.parse(List.of(typed.split(" "))).device().build().path())
        .isEqualTo(new PathOptions(OptionalInt.of(106), OptionalInt.of(3), OptionalInt.of(0x800a)));
  }

  @Test
  void sizesAreReadAsPeopleTypeThem() {
    assertThat(LinkOptions.parse(List.of("client", "127.0.0.1", "--sizes", "8, 64K,1m")).sizes())
        .containsExactly(8, 64 << 10, 1 << 20);
  }
}
