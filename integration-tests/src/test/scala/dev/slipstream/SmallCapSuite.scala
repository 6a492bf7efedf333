package dev.slipstream

/** The smallest arena, so that memory, files and eviction mix. */
class SmallCapSuite extends EqualToStock {
  override protected def run(jobs: Seq[String]): Outcome =
    Outcome.of(
      Outcome.withPlugin("small-cap").set(Outcome.Memory, "4m").set(Outcome.Transport, "shm"),
      jobs
    )

  test("what does not fit goes to files, which are read directly") {
    assert(ours.total("shuffle.write.fileBytes") > 0)
    assert(ours.waysRead == Set("local", "shm", "file"))
    assert(ours.executorLogs.contains(s"raise ${Outcome.Memory}"))
  }
}
