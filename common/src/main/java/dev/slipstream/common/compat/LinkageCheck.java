package dev.slipstream.common.compat;

import java.io.IOException;
import java.io.InputStream;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * Finds what would be a {@link LinkageError} in mid-job. The build lists all that we use of Spark,
 * and the JVM resolves that list here. This cannot be left to the build, because vendors patch
 * Spark's internals and keep its version.
 */
public final class LinkageCheck {
  private static final int MAX_NAMED = 3;

  private LinkageCheck() {}

  /** Checks the list of this name. Outside the plugin's jar there is none, and nothing to fear. */
  public static Optional<String> whyNot(String list) {
    List<String> faults;
    try (InputStream in =
        LinkageCheck.class.getResourceAsStream("/META-INF/slipstream/" + list + ".references")) {
      String references = in == null ? "" : new String(in.readAllBytes(), StandardCharsets.UTF_8);
      faults = faults(LinkageCheck.class.getClassLoader(), references.lines().toList());
    } catch (IOException e) {
      return Optional.of("Slipstream's jar cannot be read: " + e);
    }
    if (faults.isEmpty()) {
      return Optional.empty();
    }
    int unnamed = Math.max(0, faults.size() - MAX_NAMED);
    return Optional.of(
        "this build of Spark is not as Slipstream expects: "
            + String.join("; ", faults.subList(0, faults.size() - unnamed))
            + (unnamed > 0 ? "; and " + unnamed + " more" : ""));
  }

  /** A reference reads {@code KIND OWNER NAME DESCRIPTOR USER}. No class is initialized. */
  static List<String> faults(ClassLoader loader, List<String> references) {
    List<String> faults = new ArrayList<>();
    for (String reference : references) {
      String[] words = reference.split(" ", -1);
      String owner = words[1].replace('/', '.');
      try {
        Class<?> type = Class.forName(owner, false, loader);
        if (words[0].equals("concrete")) {
          addUnimplemented(type, faults);
        } else if (!words[0].equals("class")) {
          Class<?> user = Class.forName(words[4].replace('/', '.'), false, loader);
          resolve(user, words[0], type, words[2], words[3]);
        }
      } catch (ReflectiveOperationException | LinkageError | TypeNotPresentException e) {
        faults.add(
            words[2].equals("-")
                ? "it cannot load " + owner + ": " + e
                : "it lacks " + owner + "." + words[2] + " " + words[3]);
      }
    }
    return faults;
  }

  private static void resolve(
      Class<?> user, String kind, Class<?> owner, String name, String descriptor)
      throws ReflectiveOperationException {
    MethodHandles.Lookup lookup = MethodHandles.privateLookupIn(user, MethodHandles.lookup());
    MethodType type =
        MethodType.fromMethodDescriptorString(
            descriptor.startsWith("(") ? descriptor : "()" + descriptor, user.getClassLoader());
    var unused =
        switch (kind) {
          case "field" -> lookup.findGetter(owner, name, type.returnType());
          case "staticField" -> lookup.findStaticGetter(owner, name, type.returnType());
          // A lookup refuses a protected one even to a subclass.
          case "constructor" ->
              requireNotPrivate(owner.getDeclaredConstructor(type.parameterArray()));
          case "staticMethod" -> lookup.findStatic(owner, name, type);
          default -> lookup.findVirtual(owner, name, type);
        };
  }

  private static Constructor<?> requireNotPrivate(Constructor<?> found)
      throws IllegalAccessException {
    if (Modifier.isPrivate(found.getModifiers())) {
      throw new IllegalAccessException(found + " is private");
    }
    return found;
  }

  private static void addUnimplemented(Class<?> ours, List<String> faults) {
    // The public ones come with those of interfaces. Of the rest, the lowest class's counts.
    List<Method> methods = new ArrayList<>(List.of(ours.getMethods()));
    Set<List<Object>> seen = new HashSet<>();
    for (Class<?> type = ours; type != null; type = type.getSuperclass()) {
      for (Method method : type.getDeclaredMethods()) {
        if (seen.add(List.of(method.getName(), List.of(method.getParameterTypes())))
            && !Modifier.isPublic(method.getModifiers())) {
          methods.add(method);
        }
      }
    }
    for (Method method : methods) {
      if (Modifier.isAbstract(method.getModifiers()) && !method.isSynthetic()) {
        faults.add("it wants " + ours.getName() + " to have " + method.getName());
      }
    }
  }
}
