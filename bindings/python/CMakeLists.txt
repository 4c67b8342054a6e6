# The package `inlay`. In the build folder it is put together under python/, where the tests import it.
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_folder
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED HINTS ${nanobind_folder})

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
nanobind_add_module(inlay_python NB_SUPPRESS_WARNINGS NB_DOMAIN inlay NOSTRIP ${sources})
inlay_apply_build_settings(inlay_python)
set(package ${PROJECT_BINARY_DIR}/python/inlay)
set_target_properties(inlay_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
target_compile_definitions(inlay_python PRIVATE INLAY_VERSION="${PROJECT_VERSION}")
target_link_libraries(inlay_python PRIVATE inlay::inlay fmt::fmt)
# No symbol of inlay's may stand in for one of another module.
target_link_options(inlay_python PRIVATE LINKER:--exclude-libs,ALL)

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/inlay inlay/*.py inlay/*.pyi inlay/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/inlay/${module} ${package}/${module} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS inlay_python LIBRARY DESTINATION inlay COMPONENT python)
  install(TARGETS inlay_cli inlay_run RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
  # The notices of the Debian packages whose code a wheel carries.
  foreach(carried IN LISTS INLAY_CARRIED_PACKAGES)
    install(FILES /usr/share/doc/${carried}/copyright DESTINATION ${SKBUILD_METADATA_DIR}/licenses
            RENAME ${carried}.txt COMPONENT python OPTIONAL)
  endforeach()
endif()
