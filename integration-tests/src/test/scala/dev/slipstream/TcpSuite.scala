package dev.slipstream

class TcpSuite extends EqualToStock {
  override protected def run(jobs: Seq[String]): Outcome =
    Outcome.of(Outcome.withPlugin("tcp").set(Outcome.Transport, " TCP "), jobs)

  test("TCP carries all that comes from the other executor") {
    assert(ours.waysRead == Set("local", "tcp"))
    assert(ours.total("stage.remoteBytes") == ours.total("shuffle.read.tcpBytes"))
  }

  test("what crosses TCP was compressed by its writer, to about stock's size") {
    val written = ours.number("aqe-rebalance", "shuffle.write.memoryBytes")
    assert(written < Outcome.stock.number("aqe-rebalance", "stage.bytesWritten") * 1.1)
    assert(ours.number("aqe-rebalance", "shuffle.read.tcpBytes") < written)
  }
}
