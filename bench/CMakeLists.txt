add_executable(kernel_bench kernel_bench.cpp fma_peak.cpp layer.cpp)
inlay_apply_build_settings(kernel_bench)
target_include_directories(kernel_bench PRIVATE .)
target_link_libraries(kernel_bench PRIVATE inlay::inlay ${DNNL_LIBRARY} hwy::hwy fmt::fmt)

add_executable(opencl_bench opencl_bench.cpp layer.cpp)
inlay_apply_build_settings(opencl_bench)
target_include_directories(opencl_bench PRIVATE . ${PROJECT_SOURCE_DIR}/backend/opencl/src)
target_link_libraries(opencl_bench PRIVATE inlay::inlay ${CLBLAST_LIBRARY} fmt::fmt)
