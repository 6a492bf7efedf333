package dev.slipstream

/** The default settings, which on one host mean shared memory. */
class SharedMemorySuite extends EqualToStock {
  override protected def run(jobs: Seq[String]): Outcome =
    Outcome.of(Outcome.withPlugin("shm"), jobs :+ "stopped-owner")

  test("shared memory carries all that comes from the other executor") {
    assert(ours.waysRead == Set("local", "shm"))
    assert(ours.total("shuffle.read.fallbacks") == 0)
    assert(ours.executorLogs.contains("by shm"))
  }

  test("an owner answers one request from its peer, for its descriptor") {
    assert(ours.total("shuffle.requestsServed") == 2)
  }

  test("a reducer finishes while the owner is stopped") {
    assert(ours("stopped-owner", "stillStopped") == "true")
    assert(ours.number("stopped-owner", "bytesWhileStopped") >= 500000)
    assert(ours("stopped-owner", "rows") == ours("stopped-owner", "expected"))
  }
}
