inlay_add_layer(core LIBRARIES Boost::headers Threads::Threads TBB::tbb hwy::hwy)

# These are not hot, and nearly all of inlay-run's pages become resident, used or not.
if(NOT INLAY_SANITIZE)
  set_source_files_properties(
    src/accelerator.cpp src/atomic_file.cpp src/attributes.cpp src/constant_views.cpp
    src/graph.cpp src/inference.cpp src/load_weight.cpp
    src/kernel_choice.cpp src/known_view.cpp src/simulator.cpp src/stored_constant.cpp
    PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
endif()
