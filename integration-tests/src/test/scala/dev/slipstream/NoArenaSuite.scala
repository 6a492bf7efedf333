package dev.slipstream

/** What a container of the default size has, here with IO encryption too. */
class NoArenaSuite extends EqualToStock {
  override protected def run(jobs: Seq[String]): Outcome = Outcome.of(
    Outcome
      .withPlugin("no-arena")
      .set(Outcome.Memory, "0")
      .set(Outcome.Transport, "tcp")
      .set("spark.io.encryption.enabled", "true"),
    jobs
  )

  test("all output goes to files, which the other executor reads by TCP") {
    assert(ours.total("shuffle.write.fileBytes") == ours.total("stage.bytesWritten"))
    assert(ours.waysRead == Set("file", "tcp"))
    assert(ours.total("shuffle.read.fallbacks") == 0)
  }

  test("the files have at most a tenth more bytes than stock Spark's") {
    assert(ours.total("stage.bytesWritten") < Outcome.stock.total("stage.bytesWritten") * 1.1)
  }

  test("the log does not advise the arena that the user has declined") {
    assert(!ours.driverLog.contains(Outcome.Memory))
  }
}
