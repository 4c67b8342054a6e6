inlay_add_layer(opencl SMALL USES core opr LIBRARIES Boost::headers ${CMAKE_DL_LIBS})

# Core refers to the driver only weakly, so that a program without this layer still links.
target_link_options(inlay_opencl INTERFACE LINKER:--undefined=inlay_opencl_driver)

# With a sanitizer, g++ 12 takes the empty allocator of Boost's static_vector for uninitialised.
if(INLAY_SANITIZE)
  target_compile_options(inlay_opencl PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()

set(stub ${CMAKE_CURRENT_SOURCE_DIR}/src/without_headers.cpp)
if(NOT OPENCL_INCLUDE_DIR)
  message(STATUS "OpenCL's headers (opencl-c-headers) were not found, so this build has no OpenCL devices")
  set_property(TARGET inlay_opencl PROPERTY SOURCES ${stub})
  return()
endif()
get_target_property(sources inlay_opencl SOURCES)
list(REMOVE_ITEM sources ${stub})
set_property(TARGET inlay_opencl PROPERTY SOURCES ${sources})
target_include_directories(inlay_opencl SYSTEM PUBLIC $<BUILD_INTERFACE:${OPENCL_INCLUDE_DIR}>)

# Each file NAME.cl becomes the string cl::NAME, without its comments and indentation.
file(GLOB programs CONFIGURE_DEPENDS src/kernels/*.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${programs})
set(strings "")
foreach(program IN LISTS programs)
  cmake_path(GET program STEM name)
  file(READ ${program} text)
  string(REGEX REPLACE "//[^\n]*" "" text "${text}")
  string(REGEX REPLACE "  +" " " text "${text}")
  string(APPEND strings "inline constexpr std::string_view ${name} = R\"cl(${text})cl\";\n")
endforeach()
file(CONFIGURE OUTPUT generated/cl_texts.inc CONTENT "@strings@" @ONLY)
target_include_directories(inlay_opencl SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
