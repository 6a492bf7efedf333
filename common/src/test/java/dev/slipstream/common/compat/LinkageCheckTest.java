package dev.slipstream.common.compat;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import javax.tools.ToolProvider;
import org.apache.xbean.asm9.ClassReader;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Compiles a user against one library, and checks it against a patched one. */
class LinkageCheckTest {
  private static final String LIBRARY =
      "package vendor; public abstract class Base { public int size; public Base(int n) {}"
          + " public static long count(String s) { return 0; } public void inherited() {} }";
  private static final String USER =
      "package dev.slipstream.trial; public class User extends vendor.Base { User() { super(1); }"
          + " int use() { inherited(); Runnable later = () -> Helper.help(); return size; } }"
          + " class Helper { static void help() { vendor.Base.count(\"\"); } }";

  @TempDir static Path folder;

  private static void compile(String name, String source) throws IOException {
    Path file = Files.writeString(folder.resolve(name + ".java"), source);
    String out = folder.toString();
    assertThat(
            ToolProvider.getSystemJavaCompiler()
                .run(null, null, null, "-proc:none", "-cp", out, "-d", out, file.toString()))
        .isZero();
  }

  @BeforeAll
  static void listAsTheBuildDoes() throws Exception {
    compile("Base", LIBRARY);
    compile("User", USER);
    Process lister =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin/java").toString(),
                "-cp",
                folder + File.pathSeparator + BuildInfo.pathOf(ClassReader.class),
                "../build-support/ListSparkReferences.java",
                folder.resolve("references").toString(),
                "dev.slipstream.trial",
                "dev.slipstream.trial.User")
            .redirectErrorStream(true)
            .start();
    assertThat(lister.getInputStream()).isEmpty();
    assertThat(lister.waitFor()).isZero();
  }

  private List<String> faultsAfter(String before, String after) throws IOException {
    compile("Base", LIBRARY.replace(before, after));
    try (URLClassLoader loader = new URLClassLoader(new URL[] {folder.toUri().toURL()}, null)) {
      return LinkageCheck.faults(loader, Files.readAllLines(folder.resolve("references")));
    }
  }

  @Test
  void anAdditionIsNoFault() throws IOException {
    assertThat(faultsAfter("public int size;", "public int size, more;")).isEmpty();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "long count | int count | vendor.Base.count",
        "public static | private static | vendor.Base.count",
        "int size | long size | User.size",
        "Base(int n) | Base(long n) | vendor.Base.<init>",
        "public Base( | private Base( | vendor.Base.<init>",
        "public int size; | public int size; protected abstract void owed(); | to have owed",
        "inherited | renamed | User.inherited",
        "public int size; | public int size; public abstract void owed(); | to have owed"
      })
  void eachKindOfPatchIsFound(String before, String after, String named) throws IOException {
    assertThat(faultsAfter(before, after)).singleElement().asString().contains(named);
  }
}
