# How inlay's own targets are declared.

# For generator expressions, which would take the commas between sanitizers for their own.
string(COMPARE NOTEQUAL "${INLAY_SANITIZE}" "" is_sanitized)

function(inlay_apply_build_settings target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF POSITION_INDEPENDENT_CODE ON)
  # Left to itself the compiler fuses a * b + c in some loops and not in others, so that a result
  # would depend on a tensor's layout. Kernels ask for fused multiply-adds explicitly.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers
                                           -ffp-contract=off)
  # g++ 12 sees overlapping copies inside std::string's operator+ where there are none.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
  if(INLAY_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
  if(INLAY_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${INLAY_SANITIZE} -fno-sanitize-recover=all)
    target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
    target_link_options(${target} PUBLIC -fsanitize=${INLAY_SANITIZE})
  endif()
endfunction()

# For code that is not hot: nearly all of a small program's pages become resident, used or not.
function(inlay_optimise_for_size target)
  if(NOT INLAY_SANITIZE)
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-Os>)
  endif()
endfunction()

# One layer: the library inlay::NAME, made of the current folder.
#   include/   the stable API, installed
#   internal/  headers for the layers above, not installed
#   src/       sources, and headers that no other layer sees
# USES names the layers whose headers it may include; LIBRARIES are its private dependencies.
# A SMALL layer is optimised for size.
function(inlay_add_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SMALL" "" "USES;LIBRARIES")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(inlay_${name} STATIC ${sources})
  add_library(inlay::${name} ALIAS inlay_${name})
  set_target_properties(inlay_${name} PROPERTIES EXPORT_NAME ${name})
  inlay_apply_build_settings(inlay_${name})
  if(arg_SMALL)
    inlay_optimise_for_size(inlay_${name})
    inlay_use_precompiled_headers(inlay_${name} small_layers)
  else()
    inlay_use_precompiled_headers(inlay_${name} layers)
  endif()
  target_include_directories(inlay_${name}
    PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
           $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/internal>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/src)
  list(TRANSFORM arg_USES PREPEND inlay::)
  # Header-only libraries have done their work once the layer is built: the package does not ask for them.
  list(TRANSFORM arg_LIBRARIES REPLACE "^(Boost::headers|nlohmann_json::nlohmann_json)$" "$<BUILD_INTERFACE:\\1>")
  target_link_libraries(inlay_${name} PUBLIC ${arg_USES} PRIVATE fmt::fmt ${arg_LIBRARIES})
  install(TARGETS inlay_${name} EXPORT inlay-targets)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/include)
    install(DIRECTORY include/ TYPE INCLUDE)
  endif()
endfunction()
