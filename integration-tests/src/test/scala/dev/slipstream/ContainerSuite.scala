package dev.slipstream

import scala.jdk.CollectionConverters._

import dev.slipstream.Surroundings.script

/** The guest is the one place where a test can be sure to make a cgroup. */
class ContainerSuite extends InGuest {
  test("a cap beyond a container's limit is lowered, and the arena stops short of what is left") {
    Outcome.assumeFull()
    val application = inGuest("container")
      .through(Seq("bash", script("in-cgroup").toString, "2560M", "800M").asJava)
      .through(Seq("env", "JAVA_TOOL_OPTIONS=-Xms1g").asJava)
      .set("spark.master", "local[1]")
      .set(Outcome.Memory, "8g")
      .set("spark.shuffle.compress", "false")
    val ours = Outcome.of(application, Seq("past-the-container"), minutes = 20)
    assert(ours.number("guest", "kills") == 0)
    ours.assertExpectedRows("past-the-container")
    assert(ours.driverLog.contains(s"${Outcome.Memory} is lowered to"))
    assert(ours.driverLog.contains("although the cap has room: the host or container has"))
  }
}
