# shellcheck shell=bash
# What bin/demo, bin/benchmark and bin/test share: installing packages, building, and running a tool.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# shellcheck source=native/toolkit.sh
. "$root/native/toolkit.sh"
SLIPSTREAM_TEST_TOOLS=$(tools_folder)
export SLIPSTREAM_TEST_TOOLS

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Installs those of the packages that are missing, and says so first.
install_packages() {
  local package missing=()
  if ! command -v apt-get > /dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed. You need the equals of: $*"
    return
  fi
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2> /dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing with apt-get: ${missing[*]}"
  as_root apt-get -qq update
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends "${missing[@]}" > /dev/null
}

has_jdk() {
  local version
  version=$("${JAVA_HOME:+$JAVA_HOME/bin/}javac" -version 2>&1 | sed -n 's/^javac \([0-9]*\).*/\1/p') || true
  [ "${version:-0}" -ge 17 ]
}

install_build_tools() {
  if ! has_jdk; then
    # Newer releases have dropped 17, and their default is later.
    if command -v apt-get > /dev/null; then as_root apt-get -qq update; fi
    if [ -n "$(apt-cache madison openjdk-17-jdk-headless 2> /dev/null)" ]; then
      install_packages openjdk-17-jdk-headless
    else
      install_packages default-jdk-headless
    fi
    has_jdk || { echo "Slipstream needs a JDK 17 or later: point JAVA_HOME at one." >&2; exit 1; }
  fi
  command -v mvn > /dev/null || install_packages maven
}

install_verbs() {
  install_packages gcc libc6-dev libibverbs-dev ibverbs-providers librdmacm-dev libfabric-dev libfabric-bin
}

# Installs the conda-forge packages $2... in the folder $1 of the tests' tools, unless they are there.
install_test_tool() {
  local prefix=$SLIPSTREAM_TEST_TOOLS/$1 action=create
  shift
  grep -qsxF -- "$*" "$prefix/installed" && return
  [ ! -d "$prefix/conda-meta" ] || action=install
  echo "Installing from conda-forge into $prefix: $*"
  if micromamba "$action" --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" > /dev/null; then
    echo "$*" >> "$prefix/installed"
  else
    echo "That failed, so what needs those packages will be skipped."
  fi
}

# Installs the packages $2... with pip, in a virtual environment in the folder $1 of the tools, unless they are there.
install_python_packages() {
  local prefix=$SLIPSTREAM_TEST_TOOLS/$1
  shift
  ! grep -qsxF -- "$*" "$prefix/installed" || return 0
  python3 -c 'import ensurepip' 2> /dev/null || install_packages python3-venv
  echo "Installing with pip into $prefix: $*"
  python3 -m venv --clear "$prefix" && "$prefix/bin/pip" install --quiet "$@" && echo "$*" > "$prefix/installed"
}

# What the Python package is linted and tested with: pip's PySpark 4 and 3.5.
install_python_tools() {
  install_python_packages python-4 'pyspark[connect]==4.3.0' 'pandas<3' pytest huggingface_hub hatchling ruff==0.17.8 mypy==2.5.0
  install_python_packages python-3.5 'pyspark[connect]==3.5.7' 'pandas<3' 'pyarrow<21' pytest huggingface_hub
}

install_newest_libfabric() {
  command -v micromamba > /dev/null || return 0
  install_test_tool libfabric libfabric
}

# NVIDIA's compiler, from NVIDIA's own wheels. It needs no GPU.
install_nvcc() {
  install_packages g++
  ! find_nvcc > /dev/null || return 0
  if install_python_packages nvcc-wheels 'cuda-toolkit[nvcc,cccl]==13.0.*'; then
    ln -sfT "$SLIPSTREAM_TEST_TOOLS"/nvcc-wheels/lib/python3*/site-packages/nvidia/cu13 "$SLIPSTREAM_TEST_TOOLS/nvcc"
  else
    echo "That failed, so the jar will have no GPU kernels."
  fi
}

# All that a jar with RDMA and the GPU's kernels is built with.
install_jar_tools() {
  install_build_tools
  install_verbs
  install_nvcc
}

# What builds the kernels and the emulated driver, and ONNX's own operator tests.
install_gpu_tools() {
  install_nvcc
  if ! command -v micromamba > /dev/null; then
    echo "There is no micromamba on the PATH, so the GPU tests that need files from conda-forge will be skipped."
    return
  fi
  install_test_tool onnx --no-deps onnx=1.22
}

# NVIDIA's own libraries and headers, which the binding is held to. cuBLAS is large, so on request only.
install_nvidia_libraries() {
  command -v micromamba > /dev/null || return 0
  install_test_tool cuda cuda-compat-impl cuda-nvrtc-dev cuda-version=13.0
  [ "$SLIPSTREAM_FULL_TESTS" = false ] || install_test_tool cuda libcublas-dev cuda-version=13.0
}

# A compiler for the other processor, and its RDMA libraries. Those are only unpacked: the host's apt is left as it is.
install_cross_tools() {
  local processor architecture=arm64 folder package
  processor=$(other_processor)
  [ "$processor" = aarch64 ] || architecture=amd64
  install_packages binutils unzip "gcc-${processor/_/-}-linux-gnu" "libc6-dev-$architecture-cross"
  folder=$SLIPSTREAM_TEST_TOOLS/$processor
  [ ! -f "$folder/installed" ] || return 0
  mkdir -p "$folder/lists/partial"
  local apt=(apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
    -o "Dir::State::Lists=$folder/lists" -o Dir::State::Status=/dev/null -o "Dir::Cache=$folder" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  (cd "$folder" && "${apt[@]}" download libibverbs1 libibverbs-dev librdmacm1 librdmacm-dev libfabric1 libfabric-dev)
  for package in "$folder"/*.deb; do dpkg-deb --extract "$package" "$folder"; done
  touch "$folder/installed"
}

# The jars of each older Spark that the tests run.
install_sparks() {
  local spark folder
  for spark in 3.5.10:2.12 4.0.5:2.13 4.1.4:2.13 4.2.1:2.13; do
    folder=$SLIPSTREAM_TEST_TOOLS/spark-${spark%.*:*}
    [ "$(cat "$folder/installed" 2> /dev/null)" != $spark ] || continue
    echo "Fetching Spark ${spark%:*} with Maven into $folder"
    rm -rf "$folder"
    mvn -B -q -f "$root/build-support/spark-home/pom.xml" -Dspark=${spark%:*} -Dscala=${spark#*:} \
      org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
      -DincludeScope=runtime -DoutputDirectory="$folder/jars"
    echo $spark > "$folder/installed"
  done
}

# Apache DataFusion Comet, for Spark 4.1.
install_comet() {
  local artifact=org.apache.datafusion:comet-spark-spark4.1_2.13:1.2.0 folder=$SLIPSTREAM_TEST_TOOLS/comet
  [ "$(cat "$folder/installed" 2> /dev/null)" != $artifact ] || return 0
  echo "Fetching $artifact with Maven into $folder"
  rm -rf "$folder"
  mvn -B -q -N -f "$root/pom.xml" dependency:copy -Dmdep.stripVersion -DoutputDirectory="$folder" -Dartifact=$artifact
  echo $artifact > "$folder/installed"
}

# What the tests of a new user's ways in need: a whole Spark with Python, a browser, and the newest Java.
install_user_tools() {
  [ "$SLIPSTREAM_FULL_TESTS" = false ] || install_packages chromium fonts-dejavu-core
  command -v micromamba > /dev/null || return 0
  install_test_tool java openjdk=25
  [ "$SLIPSTREAM_FULL_TESTS" = false ] || install_test_tool pyspark python=3.12 pyspark=4.1 grpcio grpcio-status googleapis-common-protos zstandard
}

# sentence-transformers, and the models $@ of build-support/fetch-text-models.py, exported as a user would.
install_text_models() {
  command -v micromamba > /dev/null || return 0
  local prefix=$SLIPSTREAM_TEST_TOOLS/transformers
  install_test_tool transformers python=3.12 pip sentence-transformers=5.3 pytorch-cpu
  {
    "$prefix/bin/pip" install --quiet --root-user-action=ignore \
      'sentence-transformers[onnx]' optimum-onnx==0.1.0 onnxruntime==1.32.0 &&
      PATH=$prefix/bin:$PATH ORT_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_TELEMETRY=1 \
        python "$root/build-support/fetch-text-models.py" "$SLIPSTREAM_TEST_TOOLS/text-models" "$@"
  } || echo "That failed, so what needs those models will be skipped."
}

# The newest transformers and PyTorch, which optimum does not take, and their exports of the models $@.
install_torch_exports() {
  command -v micromamba > /dev/null || return 0
  local prefix=$SLIPSTREAM_TEST_TOOLS/torch
  install_test_tool torch python=3.13 pip pytorch-cpu=2.14
  {
    "$prefix/bin/pip" install --quiet --root-user-action=ignore transformers==5.27.1 onnx onnxscript &&
      HF_HUB_OFFLINE=1 "$prefix/bin/python" "$root/build-support/export_with_torch.py" "${@/#/$SLIPSTREAM_TEST_TOOLS/text-models/}"
  } || echo "That failed, so what needs those exports will be skipped."
}

has_rdma_device() {
  grep -qs ACTIVE /sys/class/infiniband/*/ports/*/state
}

install_guest() {
  [ "$(uname -m)" = x86_64 ] || return 0
  install_packages qemu-system-x86 busybox-static cpio kmod iproute2 xz-utils zstd
  if [ ! -f "${GUEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/slipstream/guest}/vmlinuz" ]; then
    echo "The Soft-RoCE guest will download your distribution's kernel into ~/.cache/slipstream; it installs nothing."
    as_root apt-get -qq update
  fi
}

# Builds the plugin and the benchmarks, then runs the class $1 of dev.slipstream.benchmarks.
build_and_run() {
  local tool=$1 harness=$root/build-support/harness/target log
  shift
  log=$(mktemp)
  echo "Building. The first time, Maven downloads Spark and the build's tools (about 400 MB)."
  mvn -B -f "$root/pom.xml" -Dmaven.test.skip -pl plugin,benchmarks -am package > "$log" 2>&1 ||
    { tail -n 40 "$log" >&2; exit 1; }
  grep 'left out of this build' "$log" || true
  rm "$log"
  exec "${JAVA_HOME:+$JAVA_HOME/bin/}java" -Xmx64m -cp "$root/benchmarks/target/benchmarks.jar:$harness/harness.jar:$harness/spark-home/jars/*" \
    -Dslipstream.root="$root" "dev.slipstream.benchmarks.$tool" "$@"
}
