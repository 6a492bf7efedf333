package dev.slipstream.jobs

import java.io.File
import java.lang.management.{BufferPoolMXBean, ManagementFactory}
import java.nio.file.{Files, Path}

import scala.jdk.CollectionConverters._
import scala.util.Try

import dev.slipstream.harness.MemoryFootprint

/** What the calling process holds of the system's. */
object Holdings {
  def descriptors: Seq[String] =
    new File("/proc/self/fd").listFiles().toSeq.flatMap { link =>
      Try(Files.readSymbolicLink(link.toPath).toString).toOption
    }

  /** An arena has one such memfd, and further ones as it fills. */
  def isFirstSegment(name: String): Boolean =
    name.contains("memfd:slipstream") && !isLaterSegment(name)

  def isLaterSegment(name: String): Boolean =
    name.contains("memfd:slipstream") && name.contains("@")

  /** Those of files and shared memory. */
  def mappings: Seq[String] =
    Files.readAllLines(Path.of("/proc/self/maps")).asScala.toSeq.filter(_.contains(" /"))

  def threads: Seq[String] = Thread.getAllStackTraces.keySet.asScala.toSeq.map(_.getName)

  def counts: Map[String, Long] = Map(
    "descriptors" -> descriptors.size.toLong,
    "mappings" -> mappings.size.toLong,
    // Spark starts up to a hundred of these to remove shuffles, and keeps them for a minute.
    "threads" -> threads.count(!_.startsWith("block-manager-storage-async")).toLong,
    "directBytes" -> ManagementFactory
      .getPlatformMXBeans(classOf[BufferPoolMXBean])
      .asScala
      .map(_.getMemoryUsed)
      .sum,
    "nativeBytes" -> MemoryFootprint.ofThisProcess().privateBytes
  )
}
