# shellcheck shell=bash
# What the build's scripts share: finding tools, and making PTX only when a source changed.

tools_folder() {
  echo "${SLIPSTREAM_TEST_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/slipstream/tools}"
}

# The one of a release's two that this host is not.
other_processor() {
  if [ "$(uname -m)" = aarch64 ]; then echo x86_64; else echo aarch64; fi
}

# The first of $NVCC, the one on the PATH, the toolkit's, and the one that bin/test installs.
find_nvcc() {
  local candidate
  for candidate in "${NVCC:-nvcc}" "${CUDA_HOME:-/usr/local/cuda}/bin/nvcc" "$(tools_folder)/nvcc/bin/nvcc"; do
    if command -v "$candidate"; then return; fi
    [ -z "${NVCC:-}" ] || break
  done
  return 1
}

# A checksum of the files $@, of those in the folders $@, and of the build's scripts.
fingerprint() {
  find -L "$@" "$(dirname "${BASH_SOURCE[0]}")"/{compile,compile-emulator,toolkit.sh} -type f -exec cksum {} + | sort | cksum
}

# Whether the file $1 was made from sources with the fingerprint $2.
is_fresh() {
  [ -f "$1" ] && [ "$(cat "$1.sources" 2> /dev/null)" = "$2" ]
}

# Prints a source file that includes all the files $@.
include_all() {
  local file
  for file in "$@"; do echo "#include \"$file\""; done
}

# Has the nvcc $1 compile the .cu files of the folder $2 into the one PTX file $3.
# Answers 2 if that nvcc cannot compile even an empty file, with its words in $3.log.
compile_ptx() {
  local nvcc=$1 folder=$2 ptx=$3 sources
  sources="$("$nvcc" --version | cksum) $(fingerprint "$folder")"
  is_fresh "$ptx" "$sources" && return
  rm -f "$ptx"
  mkdir -p "$(dirname "$ptx")"
  include_all "$folder"/*.cu > "$ptx.cu"
  if ! "$nvcc" -ptx -arch=compute_75 -std=c++17 -Werror all-warnings -o "$ptx" "$ptx.cu" > "$ptx.log" 2>&1; then
    "$nvcc" -ptx -arch=compute_75 -std=c++17 -x cu -o /dev/null /dev/null > /dev/null 2>&1 || return 2
    cat "$ptx.log" >&2
    exit 1
  fi
  lower_ptx_version "$nvcc" "$ptx"
  echo "$sources" > "$ptx.sources"
}

# A driver refuses PTX whose header is newer than itself, whatever is in it. So the PTX file $2 gets
# that of driver 550, if the assembler of the nvcc $1 finds nothing newer in it.
lower_ptx_version() {
  local nvcc=$1 ptx=$2
  sed -E 's/^\.version (8\.[5-9]|9\.[0-9]+|[1-9][0-9]\.[0-9]+)$/.version 8.4/' "$ptx" > "$ptx.lowered.ptx"
  if "$nvcc" -cubin -arch=sm_75 -Xptxas -O0 -o "$ptx.cubin" "$ptx.lowered.ptx" > "$ptx.log" 2>&1; then
    cp "$ptx.lowered.ptx" "$ptx"
  else
    echo "[WARNING] The kernels need a driver as new as $nvcc: $(head -n 1 "$ptx.log")" >&2
  fi
  rm -f "$ptx.lowered.ptx" "$ptx.cubin"
}
