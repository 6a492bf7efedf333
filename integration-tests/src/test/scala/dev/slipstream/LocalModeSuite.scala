package dev.slipstream

class LocalModeSuite extends EqualToStock {
  override protected def run(jobs: Seq[String]): Outcome = {

    Outcome.of(Outcome.withPlugin("local").set("spark.master", "local[*]"), jobs)
  }

  test("all is read from the one arena") {
    assert(ours.waysRead == Set("local"))
  }
}
