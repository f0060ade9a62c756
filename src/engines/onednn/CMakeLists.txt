find_package(dnnl 3 CONFIG QUIET)
if(NOT dnnl_FOUND)
  kernelgold_skip_engine(onednn "oneDNN 3 was not found")
  return()
endif()
if(NOT DNNL_CPU_RUNTIME STREQUAL "OMP")
  kernelgold_skip_engine(onednn "this oneDNN does not use OpenMP, so its threads cannot be set")
  return()
endif()

kernelgold_add_engine(onednn onednn.cpp)
# Link with the OpenMP flag, because CMake's target would name the system's runtime by its path.
target_link_libraries(engine_onednn PRIVATE DNNL::dnnl ${OpenMP_CXX_FLAGS})
# oneDNN may need the C++ and OpenMP runtimes in its own directory. That directory may be inside the
# checkout, in which case CMake would omit it from the RPATH.
set_target_properties(engine_onednn PROPERTIES INSTALL_RPATH "$<TARGET_FILE_DIR:DNNL::dnnl>")
