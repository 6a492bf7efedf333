package dev.slipstream.shuffle.format;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.List;
import java.util.regex.Pattern;
import org.apache.commons.io.output.ProxyOutputStream;
import org.apache.spark.SparkConf;
import org.apache.spark.io.CompressionCodec$;
import org.apache.spark.serializer.SerializerManager;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.ShuffleBlockId;

/** How Spark encodes a block in its shuffle files and on its wire: the user's codec, or none. */
public final class BlockEncoding {
  private static final BlockId ANY_SHUFFLE_BLOCK = new ShuffleBlockId(0, 0, 0);

  private static final Pattern CONCATENATING_CODECS =
      Pattern.compile(
          "(?i)(org\\.apache\\.spark\\.io\\.)?(lz4|lzf|snappy|zstd)(CompressionCodec)?");

  private final SerializerManager streams;
  private final boolean compresses;
  private final boolean concatenates;

  public BlockEncoding(SparkConf conf, SerializerManager streams) {
    this.streams = streams;
    compresses = conf.getBoolean("spark.shuffle.compress", true);
    // By name: a user's own codec may be in a jar that only tasks can see.
    String codec = CompressionCodec$.MODULE$.getCodecName(conf);
    concatenates = !compresses || CONCATENATING_CODECS.matcher(codec).matches();
  }

  public boolean compresses() {
    return compresses;
  }

  /** Whether encoded streams, laid end to end, decode as one. */
  public boolean concatenates() {
    return concatenates;
  }

  /** Returns a stream that encodes into {@code out}. Closing it leaves {@code out} open. */
  public OutputStream encode(OutputStream out) {
    // As in stock Spark, the codec is flushed before it is closed.
    return new ProxyOutputStream(streams.wrapStream(ANY_SHUFFLE_BLOCK, new Unclosed(out))) {
      @Override
      public void close() throws IOException {
        try (OutputStream encoder = this.out) {
          encoder.flush();
        }
        this.out = OutputStream.nullOutputStream();
      }
    };
  }

  public InputStream decode(InputStream in) throws IOException {
    return streams.wrapStream(ANY_SHUFFLE_BLOCK, in);
  }

  /**
   * Encodes one partition of the parts as one stream, or writes nothing if it has no bytes. Returns
   * its size before encoding.
   */
  public long encode(List<? extends PartitionedBytes> parts, int partition, OutputStream out)
      throws IOException {
    long length = 0;
    for (PartitionedBytes part : parts) {
      length += part.length(partition);
    }
    if (length > 0) {
      try (OutputStream encoder = encode(out)) {
        for (PartitionedBytes part : parts) {
          part.writeTo(partition, encoder);
        }
      }
    }
    return length;
  }

  /** Also swallows flushes, which a codec makes for each block and would cost a system call. */
  private static final class Unclosed extends OutputStream {
    private final OutputStream out;

    Unclosed(OutputStream out) {
      this.out = out;
    }

    @Override
    public void write(int value) throws IOException {
      out.write(value);
    }

    @Override
    public void write(byte[] bytes, int offset, int length) throws IOException {
      out.write(bytes, offset, length);
    }
  }
}
