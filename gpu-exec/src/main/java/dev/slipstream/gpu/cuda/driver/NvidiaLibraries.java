package dev.slipstream.gpu.cuda.driver;

import com.sun.jna.FunctionMapper;
import com.sun.jna.Library;
import com.sun.jna.Native;
import com.sun.jna.NativeLibrary;
import java.io.File;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/** Binds a class's native methods to one of NVIDIA's libraries. */
public final class NvidiaLibraries {
  /** In the failure of a library that loads, but lacks a call. */
  public static final String TOO_OLD = " is too old: ";

  private static final int RTLD_LAZY = 1;
  private static final Map<String, Object> OPTIONS =
      Map.of(
          Library.OPTION_FUNCTION_MAPPER,
          (FunctionMapper) (library, method) -> symbol(method),
          Library.OPTION_OPEN_FLAGS,
          RTLD_LAZY);

  /** JNA unloads a library that nothing refers to. */
  private static final Set<NativeLibrary> KEPT = ConcurrentHashMap.newKeySet();

  private NvidiaLibraries() {}

  /** The method {@code cuMemAllocV2} is the symbol {@code cuMemAlloc_v2}. */
  public static String symbol(Method method) {
    return method.getName().replaceFirst("V(\\d)$", "_v$1");
  }

  /**
   * Binds to the file that the system property names, or else to the first candidate that loads.
   *
   * @return why that failed, if it did
   */
  public static Optional<String> bind(
      Class<?> nativeMethods, String property, List<String> candidates) {
    String chosen = System.getProperty(property, "");
    List<String> failures = new ArrayList<>();
    for (String file : chosen.isEmpty() ? candidates : List.of(chosen)) {
      NativeLibrary library;
      try {
        loadBuiltinsOf(new File(file));
        library = NativeLibrary.getInstance(file, OPTIONS);
      } catch (LinkageError e) {
        failures.add(firstCause(e));
        continue;
      }
      try {
        Native.register(nativeMethods, library);
        return Optional.empty();
      } catch (LinkageError e) {
        return Optional.of(file + TOO_OLD + e.getMessage());
      }
    }
    return Optional.of(failures.get(0));
  }

  /** NVRTC opens a second library by its bare name, and pip's copy does not look beside itself. */
  private static void loadBuiltinsOf(File library) {
    String prefix = library.getName().replaceFirst("\\.so.*", "-builtins.so.");
    Stream.ofNullable(library.getParentFile())
        .flatMap(folder -> Stream.ofNullable(folder.listFiles()))
        .flatMap(Stream::of)
        .filter(sibling -> sibling.getName().startsWith(prefix) && !sibling.equals(library))
        .forEach(sibling -> KEPT.add(NativeLibrary.getInstance(sibling.getPath(), OPTIONS)));
  }

  /** JNA lists every place it tried; the dynamic linker's own words come first. */
  private static String firstCause(LinkageError error) {
    Throwable[] attempts = error.getSuppressed();
    return String.valueOf((attempts.length > 0 ? attempts[0] : error).getMessage());
  }
}
