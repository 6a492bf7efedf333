package dev.slipstream;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.Architectures.layeredArchitecture;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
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
        .mayOnlyAccessLayers("gpu", "model", "common", "native")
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
        .resideInAnyPackage("dev.slipstream.model..", "dev.slipstream.gpu..")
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
}
