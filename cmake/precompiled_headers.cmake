# Reading the standard library takes a third of the time of most sources. inlay's own headers are left out, so
# that changing one rebuilds only its users.

# g++ 12 accepts headers that were precompiled at another level of optimisation, and then crashes.
function(inlay_exempt_sources_with_own_options target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    get_source_file_property(options ${source} COMPILE_OPTIONS)
    if(options)
      set_source_files_properties(${source} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
    endif()
  endforeach()
endfunction()

# Has a target use the headers that are precompiled for `layers`, `small_layers` or `tests`, if there are any.
function(inlay_use_precompiled_headers target kind)
  if(INLAY_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM inlay_headers_for_${kind})
    cmake_language(EVAL CODE "cmake_language(DEFER CALL inlay_exempt_sources_with_own_options ${target})")
  endif()
endfunction()

# A compiler takes precompiled headers only with the flags that they were made with.
function(inlay_precompile_headers target)
  set(headers algorithm array atomic bit chrono cmath cstdint cstring filesystem fmt/format.h functional limits map
              memory mutex numeric optional set span string unordered_map utility variant vector ${ARGN})
  list(TRANSFORM headers REPLACE ".+" "<\\0>")
  file(CONFIGURE OUTPUT ${target}.cpp CONTENT "int main() {}\n")
  target_sources(${target} PRIVATE ${PROJECT_BINARY_DIR}/${target}.cpp)
  inlay_apply_build_settings(${target})
  target_link_libraries(${target} PRIVATE fmt::fmt)
  target_precompile_headers(${target} PRIVATE ${headers})
  # The precompiled file differs from folder to folder, so ccache is given this to hash in its place.
  # GoogleTest's version counts only where it is included, so that builds without tests share the rest.
  if(headers MATCHES gtest)
    set(gtest_version ${GTest_VERSION})
  endif()
  file(CONFIGURE OUTPUT CMakeFiles/${target}.dir/cmake_pch.hxx.gch.sum
       CONTENT "${headers} ${fmt_VERSION} ${gtest_version}\n")
endfunction()

if(INLAY_PRECOMPILE_HEADERS)
  add_library(inlay_headers_for_layers STATIC)
  inlay_precompile_headers(inlay_headers_for_layers)
  add_library(inlay_headers_for_small_layers STATIC)
  inlay_precompile_headers(inlay_headers_for_small_layers)
  inlay_optimise_for_size(inlay_headers_for_small_layers)
  if(INLAY_BUILD_TESTS)
    add_executable(inlay_headers_for_tests)
    inlay_precompile_headers(inlay_headers_for_tests gtest/gtest.h random)
    target_compile_options(inlay_headers_for_tests PRIVATE -O0)
    target_link_libraries(inlay_headers_for_tests PRIVATE GTest::gtest)
  endif()
endif()
