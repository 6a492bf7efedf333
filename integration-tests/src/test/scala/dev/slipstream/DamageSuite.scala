package dev.slipstream

import org.scalatest.funsuite.AnyFunSuite

/** With no codec, only Slipstream's own checks stand between damage and a wrong result. */
class DamageSuite extends AnyFunSuite {
  private lazy val ours = Outcome.of(
    Outcome
      .withPlugin("damage")
      .set(Outcome.Memory, "12m")
      .set("spark.shuffle.compress", "false")
      .set("spark.shuffle.io.maxRetries", "0"),
    Seq("damaged-arena", "truncated-file", "idle-shuffles")
  )

  for (job <- Seq("damaged-arena", "truncated-file")) {
    test(s"$job ends in a retry, and in the right rows") {
      assert(ours(job, "damaged") == "true")
      assert(ours(job, "rows") == ours(job, "expected"))
      assert(ours(job, "retried") == "true")
    }
  }

  test("idle shuffles make room for new ones, and can still be read") {
    assert(ours.number("idle-shuffles", "shuffle.evictedBytes") > 0)
    assert(ours.number("idle-shuffles", "shuffle.write.memoryBytes") > (24 << 20))
    assert(ours.number("idle-shuffles", "shuffle.read.fileBytes") > 0)
    assert(ours("idle-shuffles", "rereadEqual") == "true")
  }
}
