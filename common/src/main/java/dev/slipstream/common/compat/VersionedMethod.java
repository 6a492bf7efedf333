package dev.slipstream.common.compat;

import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.spark.unsafe.Platform;
import org.jspecify.annotations.Nullable;

/**
 * A method or constructor to which later versions of Spark added parameters. It is called with the
 * arguments of the latest, and drops those that this Spark does not take.
 */
final class VersionedMethod {
  private final Executable target;

  /**
   * Picks the longer form if there is one.
   *
   * @param always the simple names of the types that every version takes, with spaces between
   * @param added those that follow in later versions
   * @throws NoSuchMethodError if this Spark has neither form
   */
  private VersionedMethod(
      String name, List<? extends Executable> candidates, String always, String added) {
    target =
        Stream.of(always + " " + added, always)
            .flatMap(form -> candidates.stream().filter(each -> parametersOf(each).equals(form)))
            .findFirst()
            .orElseThrow(() -> new NoSuchMethodError(name + "(" + always + " [" + added + "])"));
  }

  static VersionedMethod method(Class<?> type, String name, String always, String added) {
    return new VersionedMethod(
        type.getName() + "." + name,
        Stream.of(type.getMethods()).filter(method -> method.getName().equals(name)).toList(),
        always,
        added);
  }

  static VersionedMethod constructor(Class<?> type, String always, String added) {
    return new VersionedMethod(type.getName(), List.of(type.getConstructors()), always, added);
  }

  private static String parametersOf(Executable candidate) {
    return Stream.of(candidate.getParameterTypes())
        .map(Class::getSimpleName)
        .collect(Collectors.joining(" "));
  }

  int parameterCount() {
    return target.getParameterCount();
  }

  /** Throws what the target throws, checked or not. A constructor has no receiver. */
  Object call(@Nullable Object receiver, @Nullable Object... arguments) {
    Object[] taken = Arrays.copyOf(arguments, target.getParameterCount());
    try {
      return target instanceof Method method
          ? method.invoke(receiver, taken)
          : ((Constructor<?>) target).newInstance(taken);
    } catch (InvocationTargetException e) {
      throw rethrown(Objects.requireNonNull(e.getCause()));
    } catch (ReflectiveOperationException e) {
      throw new LinkageError(e.getMessage(), e);
    }
  }

  /** Throws it as it is, checked or not. */
  static AssertionError rethrown(Throwable failure) {
    Platform.throwException(failure);
    return new AssertionError("unreachable", failure);
  }
}
