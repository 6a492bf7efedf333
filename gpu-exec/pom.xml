<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.slipstream</groupId>
    <artifactId>slipstream-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>slipstream-gpu-exec</artifactId>
  <description>ONNX models and CUDA kernels as replayed graphs, and as SQL functions</description>

  <dependencies>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-api</artifactId>
      <version>2.0.17</version>
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>dev.slipstream</groupId>
      <artifactId>slipstream-common</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>dev.slipstream</groupId>
      <artifactId>slipstream-native</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-core_2.13</artifactId>
    </dependency>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-sql_2.13</artifactId>
    </dependency>
    <!-- For its vectors. -->
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-mllib_2.13</artifactId>
      <version>${spark.version}</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>com.microsoft.onnxruntime</groupId>
      <artifactId>onnxruntime</artifactId>
      <version>${onnxruntime.version}</version>
      <!-- The plugin's jar has it nested, out of sight of Spark's class loaders. -->
      <scope>provided</scope>
    </dependency>
    <dependency>
      <groupId>ai.djl.huggingface</groupId>
      <artifactId>tokenizers</artifactId>
    </dependency>
    <dependency>
      <groupId>com.google.code.gson</groupId>
      <artifactId>gson</artifactId>
    </dependency>
    <dependency>
      <groupId>dev.slipstream</groupId>
      <artifactId>slipstream-onnx-schema</artifactId>
      <version>${project.version}</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <executions>
          <execution>
            <id>default-test</id>
            <configuration>
              <environmentVariables>
                <!-- Or tests that start ONNX Runtime themselves would report to its makers. -->
                <ORT_DISABLE_TELEMETRY>1</ORT_DISABLE_TELEMETRY>
              </environmentVariables>
              <systemPropertyVariables>
                <!-- With -Dslipstream.cuda.library=libcuda.so.1 the tests use a real GPU. -->
                <slipstream.cuda.library>${root}/native/target/emulator/libemulated_cuda.so</slipstream.cuda.library>
              </systemPropertyVariables>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
