package dev.slipstream.jobs

import java.io.{DataInputStream, DataOutputStream, EOFException, InputStream, OutputStream}
import java.nio.ByteBuffer

import scala.reflect.ClassTag

import org.apache.spark.serializer.{
  DeserializationStream,
  SerializationStream,
  Serializer,
  SerializerInstance
}

/**
 * A user's serializer of longs and byte arrays. It may take `available() == 0` for the end, as
 * Spark's own streams allow with Snappy and with no codec.
 */
final class FramedSerializer(relocates: Boolean, asksAvailable: Boolean)
    extends Serializer
    with Serializable {

  override def supportsRelocationOfSerializedObjects: Boolean = relocates

  override def newInstance(): SerializerInstance = new SerializerInstance {
    override def serializeStream(raw: OutputStream): SerializationStream = writer(raw)
    override def deserializeStream(raw: InputStream): DeserializationStream = reader(raw)
    override def serialize[T: ClassTag](value: T): ByteBuffer = unused
    override def deserialize[T: ClassTag](bytes: ByteBuffer): T = unused
    override def deserialize[T: ClassTag](bytes: ByteBuffer, loader: ClassLoader): T = unused
  }

  private def unused: Nothing = throw new UnsupportedOperationException("a shuffle uses streams")

  private def writer(raw: OutputStream): SerializationStream = new SerializationStream {
    private val out = new DataOutputStream(raw)

    override def writeObject[T: ClassTag](value: T): SerializationStream = {
      (value: Any) match {
        case bytes: Array[Byte] => out.writeInt(bytes.length); out.write(bytes)
        case number             => out.writeInt(-1); out.writeLong(number.asInstanceOf[Long])
      }
      this
    }
    override def flush(): Unit = out.flush()
    override def close(): Unit = out.close()
  }

  private def reader(raw: InputStream): DeserializationStream = new DeserializationStream {
    private val in = new DataInputStream(raw)

    override def readObject[T: ClassTag](): T = {
      if (asksAvailable && in.available() == 0) throw new EOFException
      val length = in.readInt()
      val value: Any = if (length < 0) in.readLong() else in.readNBytes(length)
      value.asInstanceOf[T]
    }
    override def close(): Unit = in.close()
  }
}
