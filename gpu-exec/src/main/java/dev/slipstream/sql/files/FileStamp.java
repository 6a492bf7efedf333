package dev.slipstream.sql.files;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;

/**
 * What can be learnt of a path without reading it. Equal stamps mean equal content, if the first
 * {@linkplain #isSettled was settled}.
 */
record FileStamp(Object facts, long changedMillis) {
  /** The coarsest time stamps of any file system, within which a second change would not show. */
  private static final long GRAIN_MILLIS = 2000;

  /** For a folder, the names in it. */
  static FileStamp of(FileSystem system, org.apache.hadoop.fs.Path path) throws IOException {
    Optional<Path> local = ModelFiles.onThisHost(system, path);
    FileStatus status;
    try {
      status = system.getFileStatus(path);
    } catch (FileNotFoundException e) {
      return new FileStamp(local.filter(Files::isSymbolicLink).isPresent(), 0);
    }
    if (status.isDirectory()) {
      return new FileStamp(Set.copyOf(ModelFiles.namesIn(system, path)), 0);
    }
    // A copy may keep the time of its original, but not the time of its inode's last change.
    if (local.isPresent()
        && local.get().getFileSystem().supportedFileAttributeViews().contains("unix")) {
      Map<String, Object> inode = Files.readAttributes(local.get(), "unix:dev,ino,size,ctime");
      return new FileStamp(
          inode, ((FileTime) Objects.requireNonNull(inode.get("ctime"))).toMillis());
    }
    // Some stores, such as HTTP's, tell no time.
    long changed = status.getModificationTime();
    return new FileStamp(status.getLen(), changed > 0 ? changed : Long.MAX_VALUE);
  }

  boolean isSettled(long nowMillis) {
    return changedMillis < nowMillis - GRAIN_MILLIS;
  }
}
