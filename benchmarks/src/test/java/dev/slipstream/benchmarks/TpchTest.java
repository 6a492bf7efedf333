package dev.slipstream.benchmarks;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.harness.Tpch;
import org.apache.spark.sql.catalyst.parser.CatalystSqlParser;
import org.apache.spark.sql.catalyst.plans.logical.Command;
import org.junit.jupiter.api.Test;

class TpchTest {
  @Test
  void sparkReadsEachAsOneQuery() throws Exception {
    assertThat(BenchmarkJobs.TPCH).hasSize(22);
    for (String name : BenchmarkJobs.TPCH) {
      assertThat(new CatalystSqlParser().parsePlan(Tpch.query(name)))
          .as(name)
          .isNotInstanceOf(Command.class);
    }
  }
}
