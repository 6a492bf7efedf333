import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.xbean.asm9.ClassReader;
import org.apache.xbean.asm9.Handle;
import org.apache.xbean.asm9.Opcodes;
import org.apache.xbean.asm9.Type;
import org.apache.xbean.asm9.tree.AbstractInsnNode;
import org.apache.xbean.asm9.tree.ClassNode;
import org.apache.xbean.asm9.tree.FieldInsnNode;
import org.apache.xbean.asm9.tree.InvokeDynamicInsnNode;
import org.apache.xbean.asm9.tree.LdcInsnNode;
import org.apache.xbean.asm9.tree.MethodInsnNode;
import org.apache.xbean.asm9.tree.MethodNode;
import org.apache.xbean.asm9.tree.TypeInsnNode;

/**
 * Writes the list that {@code LinkageCheck} reads: {@code FILE PACKAGE CLASS...}. It covers the
 * classes, and all that they reach in the package, below it, and in {@code dev.slipstream.common}.
 */
public final class ListSparkReferences {
  private static final Map<String, ClassNode> CLASSES = new TreeMap<>();

  private final String scope;
  private final List<String> reached = new ArrayList<>();

  /** Each reference, with the first of our classes that makes it. */
  private final Map<String, String> users = new TreeMap<>();

  private ListSparkReferences(String scope) {
    this.scope = scope;
  }

  public static void main(String[] arguments) throws IOException {
    ListSparkReferences list = new ListSparkReferences(arguments[1].replace('.', '/') + "/");
    Stream.of(arguments).skip(2).forEach(root -> list.reached.add(root.replace('.', '/')));
    for (int i = 0; i < list.reached.size(); i++) {
      list.scan(read(list.reached.get(i)));
    }
    Path file = Path.of(arguments[0]);
    Files.createDirectories(file.getParent());
    Files.write(
        file, list.users.keySet().stream().map(use -> use + " " + list.users.get(use)).toList());
  }

  private void scan(ClassNode user) throws IOException {
    parents(user).forEach(parent -> addClass(user, parent));
    if (inheritsFromSpark(user.name) && (user.access & Opcodes.ACC_ABSTRACT) == 0) {
      users.put("concrete " + user.name + " - -", user.name);
    }
    for (MethodNode method : user.methods) {
      method.tryCatchBlocks.stream()
          .filter(block -> block.type != null)
          .forEach(block -> addClass(user, block.type));
      for (AbstractInsnNode instruction : method.instructions) {
        scan(user, instruction);
      }
    }
  }

  private void scan(ClassNode user, AbstractInsnNode instruction) throws IOException {
    int opcode = instruction.getOpcode();
    if (instruction instanceof TypeInsnNode type) {
      addClass(user, type.desc);
    } else if (instruction instanceof LdcInsnNode constant && constant.cst instanceof Type type) {
      addClass(user, type.getInternalName());
    } else if (instruction instanceof FieldInsnNode field) {
      boolean isStatic = opcode == Opcodes.GETSTATIC || opcode == Opcodes.PUTSTATIC;
      addMember(user, isStatic ? "staticField" : "field", field.owner, field.name, field.desc);
    } else if (instruction instanceof MethodInsnNode call) {
      addMember(
          user,
          opcode == Opcodes.INVOKESTATIC ? "staticMethod" : "method",
          call.owner,
          call.name,
          call.desc);
    } else if (instruction instanceof InvokeDynamicInsnNode lambda) {
      for (Object argument : lambda.bsmArgs) {
        if (argument instanceof Handle call && call.getTag() >= Opcodes.H_INVOKEVIRTUAL) {
          String kind = call.getTag() == Opcodes.H_INVOKESTATIC ? "staticMethod" : "method";
          addMember(user, kind, call.getOwner(), call.getName(), call.getDesc());
        }
      }
    }
  }

  private void addClass(ClassNode user, String name) {
    if (isSparks(name)) {
      users.putIfAbsent("class " + name + " - -", user.name);
    } else if ((name.startsWith(scope) || name.startsWith("dev/slipstream/common/"))
        && !reached.contains(name)) {
      reached.add(name);
    }
  }

  private void addMember(ClassNode user, String kind, String owner, String name, String descriptor)
      throws IOException {
    addClass(user, owner);
    if (isSparks(owner) || (inheritsFromSpark(owner) && !declares(read(owner), name, descriptor))) {
      users.putIfAbsent(
          String.join(" ", name.equals("<init>") ? "constructor" : kind, owner, name, descriptor),
          user.name);
    }
  }

  private static boolean declares(ClassNode type, String name, String descriptor) {
    return type.methods.stream()
            .anyMatch(method -> method.name.equals(name) && method.desc.equals(descriptor))
        || type.fields.stream().anyMatch(field -> field.name.equals(name));
  }

  private static boolean inheritsFromSpark(String name) throws IOException {
    if (name.startsWith("dev/slipstream/")) {
      for (String parent : parents(read(name)).toList()) {
        if (isSparks(parent) || inheritsFromSpark(parent)) {
          return true;
        }
      }
    }
    return false;
  }

  /** Whether Spark's jars supply the class, and not the JDK or our own jar. */
  private static boolean isSparks(String name) {
    return Stream.of("java/", "dev/slipstream/", "com/sun/", "[").noneMatch(name::startsWith);
  }

  private static Stream<String> parents(ClassNode type) {
    return Stream.concat(Stream.of(type.superName), type.interfaces.stream());
  }

  private static ClassNode read(String name) throws IOException {
    ClassNode type = CLASSES.get(name);
    if (type == null) {
      type = new ClassNode();
      new ClassReader(name).accept(type, ClassReader.SKIP_DEBUG);
      CLASSES.put(name, type);
    }
    return type;
  }
}
