# For `.ci/run toolchain`: clang, and the newest version of each library.
channels: [conda-forge]
dependencies:
  - clangxx
  - cli11
  - flatbuffers
  - fmt
  - gtest
  - libboost-devel
  - libhwy
  - libonnx
  - libprotobuf
  - nlohmann_json
  - opencl-headers
  - tbb-devel
  - xxhash
