package dev.slipstream

import java.nio.file.{FileSystems, Files, Path, StandardCopyOption}

import scala.jdk.CollectionConverters._
import scala.jdk.StreamConverters._
import scala.util.Using

import org.apache.xbean.asm9.{ClassReader, ClassVisitor, ClassWriter, MethodVisitor, Opcodes, Type}
import org.scalatest.funsuite.AnyFunSuite

import dev.slipstream.Sparks._
import dev.slipstream.Surroundings.{allows, MountNamespace}
import dev.slipstream.harness.SparkApplication
import dev.slipstream.common.compat.BuildInfo

/** Installations that are wrong or unusual. The job finishes in each, and the log says what is amiss. */
class InstallationSuite extends AnyFunSuite {
  private val Stock = "Spark's own shuffle runs: "

  private def scratch(name: String) = Files.createDirectories(Outcome.Target.resolve(name))

  private def plugin(application: SparkApplication, jar: Path) =
    application.withJar(jar).set("spark.plugins", BuildInfo.PLUGIN)

  private def withFirst(application: SparkApplication, paths: Path*) =
    application
      .through(Seq("env", s"SPARK_DRIVER_CLASS_PATH=${paths.mkString(":")}").asJava)
      .set("spark.executor.extraClassPath", paths.mkString(":"))

  test("Spark 4's jar on Spark 3.5 gives the lines for the right one") {
    val log = smoke(plugin(local("jar-4-on-3.5", "3.5"), jarFor("4.3"))).driverLog
    assert(log.contains(s"${Stock}this is Spark 3.5"))
    assert(log.contains(s"--jars ${jarFor("3.5").getFileName}"))
  }

  test("Spark 3.5's jar and settings on Spark 4 give the lines for the right one") {
    Outcome.assumeFull()
    val log = smoke(installed(application("jar-3.5-on-4", "4.3"), "3.5")).driverLog
    assert(log.contains(s"--jars ${jarFor("4.3").getFileName}"))
  }

  test("Spark 3.5 with only the plugin named gives the lines to add, and has the SQL functions") {
    Outcome.assumeFull()
    val log = smoke(plugin(application("3.5-unset", "3.5"), jarFor("3.5")), WithModel).driverLog
    assert(log.contains(s"${Stock}Spark 3.5 makes its shuffle manager"))
    assert(log.contains(s"--conf spark.shuffle.manager=${BuildInfo.SHUFFLE_MANAGER}"))
  }

  test("Spark 3.5 with no class path for executors gives that line") {
    Outcome.assumeFull()
    val ours = plugin(application("3.5-no-class-path", "3.5"), jarFor("3.5"))
    val log = smoke(ours.set("spark.shuffle.manager", BuildInfo.SHUFFLE_MANAGER)).driverLog
    assert(log.contains("--conf spark.executor.extraClassPath="))
  }

  test("a Spark that lacks a method of ours runs its own shuffle; a misspelt key is named") {
    val (owner, method) =
      ("org/apache/spark/util/ThreadUtils.class", "newDaemonThreadPoolScheduledExecutor")
    val patched = new ClassWriter(0)
    new ClassReader(getClass.getResourceAsStream(s"/$owner")).accept(
      new ClassVisitor(Opcodes.ASM9, patched) {
        override def visitMethod(
            a: Int,
            name: String,
            d: String,
            s: String,
            e: Array[String]
        ): MethodVisitor =
          super.visitMethod(a, name.replace(method, "vendors"), d, s, e)
      },
      0
    )
    Files.createDirectories(scratch("vendor").resolve(owner).getParent)
    Files.write(scratch("vendor").resolve(owner), patched.toByteArray)
    val ours = withFirst(installed(local("patched", "4.3"), "4.3"), scratch("vendor"))
    val log = smoke(ours.set("spark.slipstream.shufle.memory", "1g")).driverLog
    assert(log.contains(s"${Stock}this build of Spark is not as Slipstream expects"))
    assert(log.contains(s"ThreadUtils.$method"))
    assert(log.contains("Did you mean spark.slipstream.shuffle.memory?"))
  }

  test("another version on the executors is named") {
    Outcome.assumeFull()
    val other = scratch("other-version").resolve("slipstream.jar")
    Files.copy(jarFor("4.3"), other, StandardCopyOption.REPLACE_EXISTING)
    Using.resource(FileSystems.newFileSystem(other)) { jar =>
      val facts = jar.getPath("dev/slipstream/common/compat/build.properties")
      Files.writeString(facts, "version=9.9.9\nscala=2.13")
    }
    val ours = installed(application("other-version", "4.3"), "4.3")
    val log = smoke(ours.set("spark.executor.extraClassPath", other.toString)).driverLog
    assert(log.contains(s"has Slipstream ${BuildInfo.CURRENT.version} and an executor has 9.9.9"))
  }

  test("a model on executors that have the shuffle's jar first asks for the full one") {
    Outcome.assumeFull()
    val small = SparkApplication.shuffleJar(jarFor("4.3")).toString
    val ours =
      installed(application("small-first", "4.3"), "4.3")
        .set("spark.executor.extraClassPath", small)
    val log = Outcome.ofClass(ours, "dev.slipstream.smoke.Smoke", Seq(WithModel), 5).driverLog
    assert(log.contains("this function needs the full jar"))
  }

  test("it runs behind a user's older JNA, ONNX Runtime and protobuf") {
    val older = Using.resource(Files.list(scratch("older-libraries")))(_.toScala(Seq))
    assert(older.size == 3)
    val ours = withFirst(installed(application("older-libraries", "4.3"), "4.3"), older: _*)
    assertReadByShm(smoke(ours, WithModel).driverLog)
  }

  test("all that the jar uses of JNA is in that older version") {
    val older = Using.resource(Files.list(scratch("older-libraries")))(_.toScala(Seq))
    val jna = older.filter(_.getFileName.toString.startsWith("jna")).map(_.toUri.toURL).toArray
    val missing = Using.Manager { use =>
      val loader = use(new java.net.URLClassLoader(jna, ClassLoader.getPlatformClassLoader))
      val jar = use(new java.util.zip.ZipFile(jarFor("4.3").toFile))
      val calls = collection.mutable.Set.empty[(String, String, String)]
      val listener = new ClassVisitor(Opcodes.ASM9) {
        override def visitMethod(a: Int, n: String, d: String, s: String, e: Array[String]) =
          new MethodVisitor(Opcodes.ASM9) {
            override def visitMethodInsn(
                o: Int,
                owner: String,
                name: String,
                kind: String,
                i: Boolean
            ): Unit =
              if (owner.startsWith("com/sun/jna/") && name != "<init>")
                calls += ((owner, name, kind))
          }
      }
      for (entry <- jar.entries.asScala if entry.getName.matches("dev/slipstream/.*\\.class"))
        new ClassReader(jar.getInputStream(entry)).accept(listener, 0)
      assert(calls.size > 10)
      calls.filterNot { case (owner, name, kind) =>
        val methods = Class.forName(owner.replace('/', '.'), false, loader).getMethods
        methods.exists(each => each.getName == name && Type.getMethodDescriptor(each) == kind)
      }
    }
    assert(missing.get.isEmpty)
  }

  test("another platform has no arena, and says so") {
    Outcome.assumeFull()
    val log = smoke(installed(local("platform", "4.3", "-Dos.name=AIX"), "4.3")).driverLog
    assert(log.contains("files, because shared memory needs Linux's memfd, and this is AIX"))
    assert(log.contains("by files on the host"))
  }

  /** JNA prefers the user's cache. Spark's own zstd needs a folder too. */
  private def onNoexec(name: String): SparkApplication = {
    Outcome.assumeFull()
    assume(allows(MountNamespace), "this host allows no mount namespace")
    val temporary = scratch("noexec")
    val mount = s"mount -t tmpfs -o noexec none $temporary && exec \"$$@\""
    val options = s"-Djava.io.tmpdir=$temporary -DZstdTempFolder=${scratch("zstd")}"
    installed(local(name, "4.3", options), "4.3").through(
      (MountNamespace ++ Seq("env", s"XDG_CACHE_HOME=$temporary", "sh", "-c", mount, "sh")).asJava
    )
  }

  test("where the temporary folder is noexec, the log names the setting") {
    assert(smoke(onNoexec("noexec")).driverLog.contains("another in spark.slipstream.native.dir"))
  }

  test("with that setting both halves work") {
    val ours = onNoexec("noexec-set").set("spark.slipstream.native.dir", "made/for us")
    assert(smoke(ours, WithModel).driverLog.contains("by own memory"))
  }
}
