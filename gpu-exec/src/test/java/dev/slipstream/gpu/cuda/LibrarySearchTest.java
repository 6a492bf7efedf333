package dev.slipstream.gpu.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slipstream.gpu.cuda.driver.LibrarySearch;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LibrarySearchTest {
  @TempDir Path root;

  private String install(String file) throws IOException {
    Path path = root.resolve(file);
    Files.createDirectories(path.getParent());
    return Files.createFile(path).toString();
  }

  @ParameterizedTest
  @CsvSource({
    "PYSPARK_PYTHON, my env/bin/python, my env/lib/python3.12/site-packages",
    "VIRTUAL_ENV, venv, venv/lib64/python3.9/site-packages",
    "CONDA_PREFIX, conda, conda/lib/python3.13t/site-packages",
    "HOME, home, home/.local/lib/python3.11/site-packages",
    "PATH, usr/local/bin/, usr/local/lib/python3.10/dist-packages"
  })
  void findsTheCopyThatPipInstalls(String variable, String value, String packages)
      throws IOException {
    String library = install(packages + "/nvidia/cublas/lib/libcublas.so.12");
    assertThat(new LibrarySearch(Map.of(variable, root + "/" + value)).candidates("cublas", 12))
        .contains(library);
  }

  @Test
  void aVersionThatIsTooNewForTheDriverComesLast() throws IOException {
    String twelve = install("lib/python3.12/site-packages/nvidia/cublas/lib/libcublas.so.12");
    String thirteen = install("lib/python3.12/site-packages/nvidia/cu13/lib/libcublas.so.13");
    LibrarySearch search =
        new LibrarySearch(Map.of("PATH", ":.:/:" + root + "/bin", "PYSPARK_PYTHON", "python3"));
    assertThat(search.candidates("cublas", 12))
        .containsSubsequence("libcublas.so.12", twelve, "libcublas.so.13", thirteen);
    assertThat(search.candidates("cublas", 13)).containsSubsequence(thirteen, twelve);
  }
}
