package dev.slipstream.jobs.faults

import java.io.RandomAccessFile
import java.nio.ByteOrder

import scala.jdk.CollectionConverters._
import scala.util.{Random, Try, Using}

import org.apache.spark.{SparkEnv, TaskContext}
import org.apache.spark.slipstream.SparkInternals
import org.apache.spark.storage.ShuffleDataBlockId

import dev.slipstream.jobs.Cluster
import dev.slipstream.shuffle.ExecutorShuffleEnv
import dev.slipstream.shuffle.format.MapOutputId
import dev.slipstream.shuffle.store.arena.{ArenaLayout, DirectoryEntry, MapOutputManifest}
import dev.slipstream.shuffle.write.SlipstreamWriter

/** Harm to what the calling executor stores. Each returns false if there is nothing to harm. */
object Storage {
  private def field[T](owner: AnyRef, name: String): T = {
    val member = owner.getClass.getDeclaredField(name)
    member.setAccessible(true)
    member.get(owner).asInstanceOf[T]
  }

  private def destination: SlipstreamWriter.Destination = {
    val current = classOf[ExecutorShuffleEnv].getDeclaredMethod("current")
    current.setAccessible(true)
    field[SlipstreamWriter.Destination](current.invoke(null), "destination")
  }

  private def store = destination.store

  private def shuffleIds: Seq[Int] = Option(store).toSeq.flatMap(_.shuffleIds)

  private def newestShuffle: Seq[MapOutputId] =
    shuffleIds.lastOption.toSeq.flatMap(store.outputsOf(_).asScala)

  private def ownOutput: Option[MapOutputId] =
    shuffleIds
      .flatMap(store.outputsOf(_).asScala)
      .find(_.mapId == TaskContext.get().taskAttemptId())

  /** Inverts a bit in one part of the output that this task has just written. */
  def flipInArena(part: String, random: Random): Boolean = ownOutput.exists { id =>
    val layout = store.arena.layout
    def view(offset: Long, length: Int) =
      store.arena.memory.view(offset, length).order(ByteOrder.LITTLE_ENDIAN)
    val slot =
      DirectoryEntry.find(layout, id, view(layout.bucketOffset(id), ArenaLayout.BUCKET_BYTES), 0)
    val manifest = () => view(slot.manifestOffset, slot.manifestBytes)
    MapOutputManifest.decode(layout, manifest()).asScala.headOption.exists { run =>
      val index = run.index(run.firstPartition, run.firstPartition).get(0)
      val entries = view(index.offset, index.length.toInt)
      val data = run.slice(entries, 0).get(0)
      val target = part match {
        case "directory" => view(slot.offset, 32)
        case "manifest"  => manifest()
        case "index"     => entries
        case "data"      => view(data.offset, data.length.toInt)
      }
      val at = random.nextInt(target.limit)
      target.put(at, (target.get(at) ^ (1 << random.nextInt(8))).toByte)
      true
    }
  }

  /** Moves the output that this task has just written to files, and changes the one of a kind. */
  def changeFile(kind: String)(change: RandomAccessFile => Unit): Boolean = {
    ownOutput.foreach(store.evict(_, destination.files))
    val name = s"shuffle_\\d+_${TaskContext.get().taskAttemptId()}_0\\.$kind"
    SparkEnv.get.blockManager.diskBlockManager
      .getAllFiles()
      .find(file => file.getName.matches(name) && file.length > 0)
      .map(file => Using.resource(new RandomAccessFile(file, "rw"))(change))
      .isDefined
  }

  def flipIn(random: Random)(file: RandomAccessFile): Unit = {
    val at = random.nextLong(file.length)
    file.seek(at)
    val flipped = file.read() ^ (1 << random.nextInt(8))
    file.seek(at)
    file.write(flipped)
  }

  def evictNewest(): Boolean = newestShuffle.map(store.evict(_, destination.files)).nonEmpty

  def freeNewest(): Boolean = {
    val inFiles = SparkEnv.get.blockManager.diskBlockManager.getAllBlocks().collect {
      case data: ShuffleDataBlockId => data.shuffleId
    }
    (shuffleIds ++ inFiles).maxOption.map(SparkInternals.unregisterHere).isDefined
  }

  /** Acts while an eviction has written its data, and waits to commit it. */
  def whileEvicting(act: => Boolean): Boolean = newestShuffle.nonEmpty && {
    // On a full disk it fails, and Spark would end the executor for an uncaught exception.
    val eviction = new Thread(() => Try(evictNewest()): Unit)
    destination.files.resolver.synchronized {
      eviction.start()
      Cluster.waitFor("the eviction")(
        !eviction.isAlive || eviction.getState == Thread.State.BLOCKED
      )
      eviction.isAlive && act
    }
  }
}
