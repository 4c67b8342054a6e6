add_executable(kernel_bench kernel_bench.cpp fma_peak.cpp)
inlay_apply_build_settings(kernel_bench)
target_include_directories(kernel_bench PRIVATE .)
target_link_libraries(kernel_bench PRIVATE inlay::inlay ${DNNL_LIBRARY} hwy::hwy fmt::fmt)
