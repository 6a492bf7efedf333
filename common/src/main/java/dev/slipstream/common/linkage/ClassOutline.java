package dev.slipstream.common.linkage;

import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.xbean.asm9.ClassReader;
import org.apache.xbean.asm9.ClassVisitor;
import org.apache.xbean.asm9.FieldVisitor;
import org.apache.xbean.asm9.MethodVisitor;
import org.apache.xbean.asm9.Opcodes;
import org.apache.xbean.asm9.Type;
import org.jspecify.annotations.Nullable;

/**
 * What a class declares.
 *
 * @param parents its superclass first, then its interfaces
 * @param members the access flags of each field and method, by name and descriptor
 */
record ClassOutline(int access, List<String> parents, Map<String, Integer> members) {
  static ClassOutline of(ClassReader file) {
    Map<String, Integer> members = new HashMap<>();
    file.accept(
        new ClassVisitor(Opcodes.ASM9) {
          @Override
          public @Nullable FieldVisitor visitField(
              int access, String name, String descriptor, String signature, Object value) {
            members.put(key(name, descriptor), access);
            return null;
          }

          @Override
          public @Nullable MethodVisitor visitMethod(
              int access, String name, String descriptor, String signature, String[] thrown) {
            members.put(key(name, descriptor), access);
            return null;
          }
        },
        ClassReader.SKIP_CODE | ClassReader.SKIP_DEBUG);
    List<String> parents = new ArrayList<>(List.of(file.getInterfaces()));
    parents.add(0, file.getSuperName());
    return new ClassOutline(file.getAccess(), parents, members);
  }

  /** For the JDK's classes, whose files may be too new for Spark's reader. Has no constructors. */
  static ClassOutline of(Class<?> type) {
    Map<String, Integer> members = new HashMap<>();
    for (var method : type.getDeclaredMethods()) {
      members.put(key(method.getName(), Type.getMethodDescriptor(method)), method.getModifiers());
    }
    for (var field : type.getDeclaredFields()) {
      members.put(key(field.getName(), Type.getDescriptor(field.getType())), field.getModifiers());
    }
    List<String> parents =
        Stream.concat(Stream.ofNullable(type.getSuperclass()), Stream.of(type.getInterfaces()))
            .map(Type::getInternalName)
            .toList();
    return new ClassOutline(type.getModifiers(), parents, members);
  }

  static String key(String name, String descriptor) {
    return name.concat(" ").concat(descriptor);
  }

  boolean isConcrete() {
    return !Modifier.isAbstract(access);
  }
}
