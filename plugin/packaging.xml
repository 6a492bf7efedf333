<?xml version="1.0" encoding="UTF-8"?>
<!-- The steps of making the jars that no Maven plugin has. The root POM calls them. -->
<project name="packaging">
  <property name="nested" location="${project.build.outputDirectory}/META-INF/slipstream"/>
  <property name="base" value="${project.build.directory}/${project.artifactId}-${project.version}"/>

  <!-- JNI libraries cannot be relocated, so each stays a jar, for a class loader of its own. -->
  <target name="nest" depends="nest-onnxruntime">
    <!-- None of the classes that report DJL's use or download libraries. -->
    <zip destfile="${nested}/tokenizers.jar">
      <zipfileset src="${ai.djl.huggingface:tokenizers:jar}"
                  includes="**/jni/TokenizersLibrary.class **/jni/CharSpan.class native/lib/linux-*/** native/lib/osx-*/**"/>
    </zip>
  </target>

  <target name="check-onnxruntime">
    <property name="onnxruntime" location="${project.build.directory}/onnxruntime-${onnxruntime.version}"/>
    <uptodate property="onnxruntime.done" srcfile="${ant.file.packaging}" targetfile="${onnxruntime}.jar"/>
  </target>

  <!--
    Two names would clash with an ONNX Runtime that the user brings, whatever the class loader: Linux knows a library by
    its soname, and system properties are shared. Each new name is as long as the old, so nothing else in a file moves.
    The build fails if a later version lacks either.
  -->
  <target name="rename-onnxruntime" depends="check-onnxruntime" unless="onnxruntime.done">
    <unzip src="${com.microsoft.onnxruntime:onnxruntime:jar}" dest="${onnxruntime}">
      <patternset excludes="**/*.pdb **/*.dSYM/**"/>
    </unzip>
    <replace dir="${onnxruntime}" includes="**/*.so" encoding="ISO-8859-1" failOnNoReplacements="true"
             token="libonnxruntime.so.1" value="libslipstreamort.so"/>
    <replace dir="${onnxruntime}" includes="**/*.class" encoding="ISO-8859-1" failOnNoReplacements="true"
             token="onnxruntime.native." value="slipstream.ort.lib."/>
    <zip destfile="${onnxruntime}.part" basedir="${onnxruntime}"/>
    <delete dir="${onnxruntime}"/>
    <move file="${onnxruntime}.part" tofile="${onnxruntime}.jar"/>
  </target>

  <target name="nest-onnxruntime" depends="rename-onnxruntime">
    <copy file="${onnxruntime}.jar" tofile="${nested}/onnxruntime.jar" overwrite="true"/>
  </target>

  <!-- All that the shuffle and the SQL functions use of Spark, for LinkageCheck. -->
  <target name="list-spark-references">
    <presetdef name="list">
      <java sourcefile="${root}/build-support/ListSparkReferences.java" classpath="${compile.path}" fork="true" failonerror="true">
        <jvmarg value="-XX:TieredStopAtLevel=1"/>
      </java>
    </presetdef>
    <list>
      <arg value="${nested}/shuffle.references"/>
      <arg line="dev.slipstream.shuffle dev.slipstream.shuffle.SlipstreamShuffleManager dev.slipstream.shuffle.DriverShuffleCoordinator"/>
    </list>
    <list>
      <arg value="${nested}/sql.references"/>
      <arg line="dev.slipstream.sql dev.slipstream.sql.SlipstreamExtensions"/>
    </list>
  </target>

  <!-- The full jar less the models, so the two cannot differ in anything else. -->
  <target name="shuffle-jar">
    <delete file="${shuffle.base}.jar"/>
    <zip destfile="${shuffle.base}.jar">
      <zipfileset src="${base}.jar">
        <exclude name="dev/slipstream/gpu/**"/>
        <exclude name="dev/slipstream/model/**"/>
        <exclude name="dev/slipstream/search/**"/>
        <exclude name="dev/slipstream/shaded/**"/>
        <exclude name="dev/slipstream/sql/**"/>
        <exclude name="dev/slipstream/natives/kernels.ptx"/>
        <exclude name="META-INF/slipstream/*.jar"/>
        <exclude name="META-INF/slipstream/sql.references"/>
        <exclude name="META-INF/maven/**"/>
      </zipfileset>
    </zip>
    <copy file="${project.build.directory}/.flattened-pom.xml" tofile="${shuffle.base}.pom" overwrite="true"/>
    <replace file="${shuffle.base}.pom">
      <replacefilter token="slipstream_" value="slipstream-shuffle_"/>
      <replacefilter token="Slipstream for" value="Slipstream's shuffle for"/>
      <replacefilter token=" and replayed CUDA graphs" value=""/>
    </replace>
  </target>

  <target name="release">
    <exec executable="${root}/build-support/check-release" failonerror="true">
      <arg value="${base}.jar"/>
    </exec>

    <condition property="versioned" value="spark-3.5" else="spark-4">
      <equals arg1="${scala.binary.version}" arg2="2.12"/>
    </condition>
    <jar destfile="${base}-sources.jar">
      <multirootfileset basedirs="${root}/common/src/main/java,${root}/common/src/main/${versioned},${root}/native/src/main/java,${root}/shuffle-manager/src/main/java,${root}/gpu-exec/src/main/java,${root}/plugin/src/main/java" type="file"/>
      <zipfileset dir="${root}/native/src/main" includes="c/** cuda/**" prefix="native"/>
      <zipfileset dir="${root}" includes="LICENSE NOTICE" prefix="META-INF"/>
    </jar>

    <!-- The public classes only. -->
    <javadoc destdir="${project.build.directory}/javadoc" classpath="${project.build.outputDirectory}:${javadoc.path}"
             access="public" failonerror="true" windowtitle="Slipstream ${project.version}"
             additionalparam="-quiet -Xdoclint:all,-missing">
      <fileset dir="${root}">
        <include name="plugin/src/main/java/dev/slipstream/SlipstreamPlugin.java"/>
        <include name="gpu-exec/src/main/java/dev/slipstream/gpu/sql/GpuFunctions.java"/>
        <include name="gpu-exec/src/main/java/dev/slipstream/gpu/kernels/*.java"/>
        <exclude name="**/KernelProgramAdapter.java"/>
      </fileset>
    </javadoc>
    <jar destfile="${base}-javadoc.jar" basedir="${project.build.directory}/javadoc"/>
    <copy file="${base}-sources.jar" tofile="${shuffle.base}-sources.jar"/>
    <copy file="${base}-javadoc.jar" tofile="${shuffle.base}-javadoc.jar"/>
  </target>
</project>
