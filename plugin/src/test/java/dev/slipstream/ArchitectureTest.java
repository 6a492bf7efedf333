package dev.slipstream;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.Architectures.layeredArchitecture;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.spark.storage.BlockManager;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
  private static final JavaClasses PRODUCT =
      new ClassFileImporter()
          .withImportOption(new ImportOption.DoNotIncludeTests())
          .importPackages("dev.slipstream");

  @Test
  void importsPointOneWay() {
    layeredArchitecture()
        .consideringOnlyDependenciesInLayers()
        .layer("plugin")
        .definedBy(
            "dev.slipstream", "dev.slipstream.cli", "dev.slipstream.report", "dev.slipstream.ui")
        .layer("shuffle")
        .definedBy("dev.slipstream.shuffle..")
        .layer("rdma")
        .definedBy("dev.slipstream.rdma..")
        .layer("sql")
        .definedBy("dev.slipstream.sql..", "dev.slipstream.gpu.sql")
        .layer("search")
        .definedBy("dev.slipstream.search")
        .layer("gpu")
        .definedBy("dev.slipstream.gpu.[cuda|plan|compiler|kernels|runtime]..")
        .layer("model")
        .definedBy("dev.slipstream.model..")
        .layer("common")
        .definedBy("dev.slipstream.common..")
        .layer("native")
        .definedBy("dev.slipstream.natives..")
        .whereLayer("shuffle")
        .mayOnlyAccessLayers("rdma", "common", "native")
        .whereLayer("rdma")
        .mayOnlyAccessLayers("native")
        .whereLayer("sql")
        .mayOnlyAccessLayers("search", "gpu", "model", "common", "native")
        .whereLayer("search")
        .mayOnlyAccessLayers("gpu", "model", "common")
        .whereLayer("gpu")
        .mayOnlyAccessLayers("model", "common", "native")
        .whereLayer("model")
        .mayOnlyAccessLayers("common", "native")
        .whereLayer("common")
        .mayNotAccessAnyLayer()
        .whereLayer("native")
        .mayNotAccessAnyLayer()
        .check(PRODUCT);
  }

  @Test
  void noPackagesDependOnEachOther() {
    slices().matching("dev.slipstream.(**)").should().beFreeOfCycles().check(PRODUCT);
  }

  @Test
  void rdmaAndNativeCodeKnowNothingOfSpark() {
    noClasses()
        .that()
        .resideInAnyPackage("dev.slipstream.rdma..", "dev.slipstream.natives..")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage("org.apache..", "org.slf4j..", "scala..")
        .check(PRODUCT);
  }

  @Test
  void modelsAndTheGpuKnowNothingOfSpark() {
    noClasses()
        .that()
        .resideInAnyPackage(
            "dev.slipstream.model..", "dev.slipstream.gpu..", "dev.slipstream.search")
        .and()
        .resideOutsideOfPackage("dev.slipstream.gpu.sql")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage("org.apache.spark..", "scala..")
        .check(PRODUCT);
  }

  @Test
  void theTransportIsNeutralBetweenProviders() {
    noClasses()
        .that()
        .resideInAPackage("dev.slipstream.shuffle.*..")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage("dev.slipstream.rdma.verbs..", "dev.slipstream.rdma.fabric..")
        .check(PRODUCT);
  }

  /** The small jar lacks these packages, so each class here must ask before it uses one. */
  @Test
  void onlyTheGuardedClassesOfThePluginUseModels() {
    noClasses()
        .that()
        .resideInAnyPackage("dev.slipstream", "dev.slipstream.[cli|report|ui]")
        .and()
        .haveNameNotMatching(".*\\.(Slipstream(Driver|Executor)Plugin|ExplainCommand|GpuChecks)")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage(
            "dev.slipstream.[sql|search|gpu|model]..", "com.google.[gson|protobuf]..")
        .check(PRODUCT);
  }

  @Test
  void noTwoClassesShareASimpleName() {
    assertThat(
            PRODUCT.stream()
                .filter(type -> !type.getPackageName().equals("dev.slipstream.model.onnx.proto"))
                .map(JavaClass::getSimpleName)
                .filter(name -> !Set.of("", "package-info", "Builder").contains(name)))
        .doesNotHaveDuplicates();
  }

  @Test
  void theManualMapsEveryTopPackage() throws IOException {
    List<String> mapped =
        Files.readString(Path.of("../docs/internals/architecture.md"))
            .lines()
            .takeWhile(line -> !line.equals("## The shuffle"))
            .filter(line -> line.startsWith("|"))
            .flatMap(row -> Pattern.compile("`(.*?)`").matcher(row.split("\\|")[2]).results())
            .map(name -> name.group(1))
            .filter(name -> !name.equals("dev.slipstream"))
            .toList();

    assertThat(
            PRODUCT.stream()
                .map(JavaClass::getPackageName)
                .flatMap(name -> Stream.of(name.split("\\.", -1)).skip(2).limit(1))
                .distinct())
        .containsExactlyInAnyOrderElementsOf(mapped);
  }

  /** A list that we caused to be cached would hide new executors from Spark's decommissioner. */
  @Test
  void nothingFillsSparksCacheOfPeers() {
    noClasses().should().callMethod(BlockManager.class, "getPeers", boolean.class).check(PRODUCT);
  }
}
