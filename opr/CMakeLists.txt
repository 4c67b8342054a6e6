inlay_add_layer(opr SMALL USES core)

# Kernels call it for each position.
set_source_files_properties(src/resize_sampler.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
