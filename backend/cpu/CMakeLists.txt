inlay_add_layer(cpu USES core opr LIBRARIES hwy::hwy Boost::headers)

# Their plain loops are vectorised only at this level.
set_source_files_properties(
  src/attention/attention_head.cpp src/detection/grid_sample.cpp src/detection/suppression.cpp
  src/detection/tap_list.cpp src/movement/convert.cpp src/movement/gather.cpp
  src/movement/positions.cpp src/movement/strided_copy.cpp src/products/pooling.cpp
  src/rows/fold.cpp src/rows/ranking.cpp src/rows/reduce.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# Lets a linker put the code for each vector target together, so that only one target's pages become resident.
target_compile_options(inlay_cpu PRIVATE -ffunction-sections)

# Unoptimised, g++ 12 cannot compile some of Highway's AVX-512 functions.
target_compile_options(inlay_cpu PRIVATE $<$<OR:$<CONFIG:Debug>,$<CONFIG:>>:-Og>)

# Each vector target is another copy of the kernels to compile and to test, and new releases of Highway add
# some. Those of unknown width cannot hold a tile in an array of registers.
set(targets "HWY_SCALAR|HWY_AVX2|HWY_NEON")
if(NOT INLAY_SANITIZE)
  string(APPEND targets "|HWY_SSE4|HWY_AVX3")
else()
  # Unoptimised, these would make whole networks too slow to test. Their memory accesses are checked; the
  # other checks would keep the unrolled tiles out of registers, and take minutes to compile.
  set_source_files_properties(
    src/formulas/cast_terms.cpp src/formulas/float_terms.cpp src/formulas/quantized_sum.cpp
    src/gathered/float_tiles.cpp
    src/gathered/input_passes.cpp src/gathered/integer_tiles.cpp src/products/dot_stencil.cpp
    src/products/encoded_matrix.cpp
    src/products/requantize.cpp src/products/stencil_kernels.cpp
    src/products/tile_kernels.cpp src/products/winograd_kernels.cpp
    PROPERTIES COMPILE_OPTIONS "-O2;-fno-sanitize=undefined;-fno-sanitize-address-use-after-scope")
endif()
target_compile_definitions(inlay_cpu PRIVATE "HWY_DISABLED_TARGETS=(~(${targets}))")

# Highway's emulated vectors give 0 for a division by 0, so its scalar target is the fallback on every compiler.
target_compile_definitions(inlay_cpu PRIVATE HWY_BROKEN_EMU128=1)
