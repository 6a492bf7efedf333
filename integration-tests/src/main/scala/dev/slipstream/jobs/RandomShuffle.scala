package dev.slipstream.jobs

import java.nio.ByteBuffer

import scala.util.Random

import org.apache.spark.{Aggregator, HashPartitioner, SparkConf}
import org.apache.spark.rdd.{RDD, ShuffledRDD}
import org.apache.spark.serializer.{JavaSerializer, KryoSerializer, Serializer}
import org.apache.spark.sql.SparkSession
import org.apache.spark.sql.functions.col

/** A shuffle that a seed has drawn. Its right result is known without Spark. */
final case class RandomShuffle(
    operation: String,
    serializer: String,
    maps: Int,
    reducers: Int,
    keys: Int,
    runs: Seq[RandomShuffle.Run]
) {
  import RandomShuffle._

  /** The id and size of each record. */
  private def sizes: Iterator[(Long, Int)] =
    runs.iterator.flatMap(_.sizes).zipWithIndex.map { case (size, id) => (id.toLong, size) }

  private def keyOf(id: Long): Long = id * 7919 % keys

  private def input(session: SparkSession): RDD[Workload.Record] = {
    val perMap = runs.map(_.count).sum / maps + 1
    session.sparkContext.parallelize(0 until maps, maps).flatMap { map =>
      sizes.slice(map * perMap, (map + 1) * perMap).map { case (id, size) =>
        (keyOf(id), valueOf(id, size))
      }
    }
  }

  def expected: Long = operation match {
    case "combine" | "combine-late" =>
      sizes.map(record => keyOf(record._1) -> record).toMap.values.map((weight _).tupled).sum
    case "half-read" => sizes.map(record => keyOf(record._1) % reducers).toSet.size.toLong
    case _           => sizes.map((weight _).tupled).sum
  }

  def run(session: SparkSession): Long = {
    val result =
      if (serializer == "rows") throughSql(session)
      else throughRdd(input(session), serializerFor(session.sparkContext.getConf))
    val weights =
      if (operation == "half-read") result.mapPartitions(_.take(1).map(check(_).sign)).coalesce(1)
      else if (operation == "sort") result.mapPartitions(inOrder(_).map(check))
      else result.map(check)
    weights.fold(0L)(_ + _)
  }

  private def serializerFor(conf: SparkConf): Serializer = serializer match {
    case "kryo" => new KryoSerializer(conf)
    case "java" => new JavaSerializer(conf)
    case _      =>
      val codec = conf.get(Codec)
      new FramedSerializer(serializer == "relocating", codec == "snappy" || codec == "none")
  }

  private def throughRdd(records: RDD[Workload.Record], streams: Serializer) = {
    val shuffled = new ShuffledRDD[Long, Array[Byte], Array[Byte]](
      records,
      new HashPartitioner(reducers)
    ).setSerializer(streams)
    val last = (a: Array[Byte], b: Array[Byte]) => if (idOf(a) > idOf(b)) a else b
    if (operation == "sort") shuffled.setKeyOrdering(Ordering.Long)
    if (operation.startsWith("combine")) {
      shuffled
        .setAggregator(Aggregator(identity, last, last))
        .setMapSideCombine(operation == "combine")
    }
    shuffled
  }

  private def throughSql(session: SparkSession): RDD[Workload.Record] = {
    import session.implicits._
    val shuffled =
      input(session).toDS().repartitionById(reducers, (col("_1") % reducers).cast("int"))
    (if (operation == "sort") shuffled.sortWithinPartitions("_1") else shuffled).rdd
  }

  /** A record's part of the result, if it is as it was written. */
  private def check(record: Workload.Record): Long = {
    val (key, value) = record
    val id = idOf(value)
    require(key == keyOf(id) && java.util.Arrays.equals(value, valueOf(id, value.length)), id)
    weight(id, value.length)
  }
}

object RandomShuffle {

  /** Where [[RandomShuffles]] notes its choice, which may be `none`. */
  val Codec = "spark.test.codec"
  val Serializers: Seq[String] = Seq("kryo", "java", "relocating", "stateful", "rows")
  private val Operations = Seq("sort", "half-read", "plain", "combine", "combine-late")
  private val MaxRunRecords = 30000

  /** Records whose sizes are drawn from 2^least^ to 2^most^ bytes. */
  final case class Run(seed: Long, count: Int, least: Int, most: Int) {
    def sizes: Iterator[Int] = {
      val random = new Random(seed)
      Iterator.fill(count)(math.pow(2, least + random.nextDouble() * (most - least)).toInt)
    }
  }

  /** Five seeds in a row give each serializer each of its operations. */
  def draw(seed: Int, serializer: String, maxBytes: Long): RandomShuffle = {
    val random = new Random(new Random(seed * 31L + serializer.hashCode).nextLong())
    val operations = if (serializer == "rows") Operations.take(3) else Operations
    val runCount = random.between(1, 5)
    val runs = Seq.fill(runCount) {
      val exponent = Seq(3, 20, random.between(3, 21))(random.nextInt(3))
      val (least, most) = if (random.nextInt(3) == 0) (3, 20) else (exponent, exponent)
      val meanBytes = if (least == most) 1 << most else 90000
      val count = random.between(maxBytes / 4, maxBytes) / runCount / meanBytes
      Run(random.nextLong(), count.min(MaxRunRecords.toLong).toInt + 1, least, most)
    }
    RandomShuffle(
      operations((seed + Serializers.indexOf(serializer)) % operations.size),
      serializer,
      maps = random.between(1, 5),
      reducers = Seq(1, 2, 7, 230)(random.nextInt(4)),
      keys = Seq(1, 13, 1000003)(random.nextInt(3)),
      runs
    )
  }

  private def valueOf(id: Long, size: Int): Array[Byte] = {
    val value = ByteBuffer.allocate(size)
    while (value.remaining >= 8) value.putLong(id * (value.position() + 1))
    value.array
  }

  private def idOf(value: Array[Byte]): Long = ByteBuffer.wrap(value).getLong

  private def weight(id: Long, size: Int): Long = (id + 1) * size

  private def inOrder(records: Iterator[Workload.Record]): Iterator[Workload.Record] = {
    var previous = Long.MinValue
    records.tapEach { case (key, _) =>
      require(key >= previous, s"$key follows $previous")
      previous = key
    }
  }
}
