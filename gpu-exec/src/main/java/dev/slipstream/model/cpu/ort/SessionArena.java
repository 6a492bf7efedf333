package dev.slipstream.model.cpu.ort;

import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import com.sun.jna.Pointer;
import java.util.OptionalLong;

/**
 * A session, and the allocator of its own from which all tensors of its batches come.
 *
 * <p>ONNX Runtime lets only the environment's allocator have a limit. So each session gets a new
 * one, which is the environment's just while that session is made.
 */
final class SessionArena implements AutoCloseable {
  private static final int ARENA_ALLOCATOR = 1;
  private static final int DEFAULT_MEMORY = 0;
  private static final long NO_LIMIT = 0;

  /** The default doubles, and would count for up to twice what is used. */
  private static final int GROW_AS_REQUESTED = 1;

  private static final int DEFAULT = -1;

  record Usage(long heldBytes, long peakBytesInUse) {}

  @FunctionalInterface
  interface SessionMaker {
    OrtSession make() throws OrtException;
  }

  private final OrtSession session;
  private final Pointer allocator;

  private SessionArena(OrtSession session, Pointer kind) throws OrtException {
    this.session = session;
    try {
      allocator = OrtCApi.CREATE_ALLOCATOR.make(OrtCApi.handle(session), kind);
    } catch (RuntimeException e) {
      session.close();
      throw e;
    }
  }

  /** The maker's options must have {@code session.use_env_allocators}. */
  static synchronized SessionArena open(
      SharedOrtEnvironment environment, OptionalLong limitBytes, SessionMaker maker)
      throws OrtException {
    Pointer kind = OrtCApi.CREATE_CPU_MEMORY_INFO.make(ARENA_ALLOCATOR, DEFAULT_MEMORY);
    try {
      register(environment, kind, limitBytes.orElse(NO_LIMIT));
      try {
        return new SessionArena(maker.make(), kind);
      } finally {
        OrtCApi.UNREGISTER_ALLOCATOR.call(environment.handle(), kind);
      }
    } finally {
      OrtCApi.RELEASE_MEMORY_INFO.release(kind);
    }
  }

  private static void register(SharedOrtEnvironment environment, Pointer kind, long limitBytes) {
    Pointer settings =
        OrtCApi.CREATE_ARENA_CFG.make(limitBytes, GROW_AS_REQUESTED, DEFAULT, DEFAULT);
    try {
      OrtCApi.CREATE_AND_REGISTER_ALLOCATOR.call(environment.handle(), kind, settings);
    } finally {
      OrtCApi.RELEASE_ARENA_CFG.release(settings);
    }
  }

  OrtSession session() {
    return session;
  }

  Usage usage() {
    Pointer statistics = OrtCApi.ALLOCATOR_GET_STATS.make(allocator);
    try {
      return new Usage(
          Long.parseLong(OrtCApi.GET_KEY_VALUE.text(statistics, "TotalAllocated")),
          Long.parseLong(OrtCApi.GET_KEY_VALUE.text(statistics, "MaxInUse")));
    } finally {
      OrtCApi.RELEASE_KEY_VALUE_PAIRS.release(statistics);
    }
  }

  @Override
  public void close() throws OrtException {
    OrtCApi.RELEASE_ALLOCATOR.release(allocator);
    session.close();
    if (Platform.isLinux()) {
      // Or glibc keeps the pages, for the thread that touched them, and the budget is not told.
      NativeLibrary.getInstance("c").getFunction("malloc_trim").invokeInt(new Object[] {0L});
    }
  }
}
