package dev.slipstream.benchmarks;

import static org.apache.spark.sql.functions.expr;

import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.zip.CRC32C;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import scala.Tuple2;

/** Short stand-ins for a job's result: equal if its rows are, in whatever order. */
final class ResultDigest {
  private ResultDigest() {}

  /** Hashes every column of every row on the executors. */
  static String of(Dataset<Row> rows) {
    Row sums =
        rows.selectExpr("xxhash64(*) AS hash")
            .agg(expr("count(*)"), expr("sum(hash >> 32)"), expr("bit_xor(hash)"))
            .head();
    return sums.mkString(":");
  }

  static String of(JavaPairRDD<Long, byte[]> records) {
    long[] sums =
        records
            .mapPartitions(
                partition -> {
                  long[] countAndSum = new long[2];
                  CRC32C crc = new CRC32C();
                  while (partition.hasNext()) {
                    Tuple2<Long, byte[]> record = partition.next();
                    crc.reset();
                    crc.update(record._2());
                    countAndSum[0]++;
                    countAndSum[1] += crc.getValue() * (2 * record._1() + 1);
                  }
                  return List.of(countAndSum).iterator();
                })
            .reduce((left, right) -> new long[] {left[0] + right[0], left[1] + right[1]});
    return sums[0] + ":" + sums[1];
  }

  /** For a result that is small enough to collect. */
  static String of(List<Row> rows) {
    String text = rows.stream().map(Row::toString).sorted().collect(Collectors.joining("\n"));
    return rows.size() + ":" + UUID.nameUUIDFromBytes(text.getBytes(StandardCharsets.UTF_8));
  }
}
