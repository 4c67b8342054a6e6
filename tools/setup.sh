# shellcheck shell=bash
# Setting up a machine and a build. Sourced by dev, .ci/run and bench/run, which set `root` first.
# Everything here reports on standard error, and leaves standard output to the program that runs next.
: "${root:?}"
cache=${XDG_CACHE_HOME:-$HOME/.cache}/inlay

build_packages=(
  g++ cmake make ninja-build ccache mold pkg-config flatbuffers-compiler
  libboost-graph-dev libcli11-dev libflatbuffers-dev libfmt-dev libhwy-dev libonnx-dev libprotobuf-dev
  libtbb-dev libxxhash-dev nlohmann-json3-dev libgtest-dev opencl-c-headers
)

die() {
  echo "error: $*" >&2
  exit 2
}

# Installs those of the given Debian packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "This system has no apt-get, so it must have its own versions of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "there is no sudo here; as root, run: apt-get update && apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2 </dev/null
}

# configure PRESET FOLDER [CMAKE_ARG...], where FOLDER is the preset's build folder.
configure() {
  install_packages "${build_packages[@]}"
  local settings=$root/$2/CMakeCache.txt fresh=()
  # CMake refuses a folder that another generator or another checkout has configured.
  grep -qsxF 'CMAKE_GENERATOR:INTERNAL=Ninja' "$settings" &&
    grep -qsxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$settings" || fresh=(--fresh)
  local log
  log=$(cd "$root" && cmake --preset "$1" "${fresh[@]}" "${@:3}" 2>&1) || die "cannot configure the build:"$'\n'"$log"
}

# build PRESET FOLDER [TARGET...]
build() {
  configure "$1" "$2"
  cmake --build "$root/$2" -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" -- "${@:3}" >&2
}

# Adds the Python package to build/, as build/python/inlay.
enable_python_package() {
  install_packages python3-dev
  use_python_tools
  configure release build -DINLAY_BUILD_PYTHON=ON -DPython_EXECUTABLE="$(command -v python)"
}

build_kernel_benchmark() {
  install_packages libclblast-dev libdnnl-dev
  configure release build
  cmake -B "$root/build" -S "$root" -DINLAY_BUILD_BENCHMARKS=ON >/dev/null
  build release build kernel_bench opencl_bench
}

# test_opencl DEVICE: the tests that use OpenCL, the slow ones too, and the kernels' own tests on that device.
test_opencl() {
  install_packages libonnx-testdata
  build release build
  (cd "$root" && INLAY_OPENCL_DEVICE=$1 ctest --preset release -j "$(nproc)" -R OpenCl)
  (cd "$root" && INLAY_OPENCL_DEVICE=$1 ctest --preset release -j "$(nproc)" -L '^cpu$')
}

# Puts the Python of a virtual environment with tools/requirements.txt first on PATH.
use_python_tools() {
  local requirements=$root/tools/requirements.txt venv
  venv=$cache/venv-$(sha256sum <"$requirements" | cut -c1-12)
  if [[ ! -f $venv/complete || ! -x $venv/bin/python ]]; then
    install_packages python3 python3-venv ca-certificates
    echo "Installing Python packages in $venv" >&2
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --requirement "$requirements" >&2
    touch "$venv/complete"
  fi
  PATH=$venv/bin:$PATH
}
