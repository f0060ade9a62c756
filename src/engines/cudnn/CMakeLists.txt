if(NOT TARGET kernelgold::cuda_device)
  kernelgold_skip_engine(cudnn "no CUDA Toolkit 12 or later was found")
  return()
endif()
# For a cuDNN outside the toolkit, such as a pip package, add its directory to CMAKE_PREFIX_PATH.
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
# Beside its headers. CUDAToolkit_LIBRARY_DIR is wherever a link to libcudart was found first.
find_library(CUDNN_LIBRARY libcudnn.so.9 HINTS ${CUDNN_INCLUDE_DIR}/..
             PATH_SUFFIXES lib lib64)
find_path(CUDNN_FRONTEND_INCLUDE_DIR cudnn_frontend.h PATH_SUFFIXES cudnn-frontend/include)
if(NOT CUDNN_INCLUDE_DIR OR NOT CUDNN_LIBRARY)
  kernelgold_skip_engine(cudnn "cuDNN 9 was not found")
  return()
elseif(NOT CUDNN_FRONTEND_INCLUDE_DIR)
  kernelgold_skip_engine(cudnn "the headers of cudnn-frontend were not found")
  return()
elseif(NOT TARGET CUDA::nvrtc)
  kernelgold_skip_engine(cudnn "the CUDA Toolkit has no NVRTC, which cudnn-frontend needs")
  return()
endif()

add_library(cudnn_layers STATIC graph.cpp layer.cpp legacy.cpp notes.cpp plan_config.cpp)
target_include_directories(cudnn_layers SYSTEM PUBLIC ${CUDNN_INCLUDE_DIR}
                           PRIVATE ${CUDNN_FRONTEND_INCLUDE_DIR})
target_compile_definitions(cudnn_layers PRIVATE CUDNN_FRONTEND_SKIP_JSON_LIB)
# Strips the build machine's include path from the frontend's error messages.
target_compile_options(cudnn_layers PRIVATE -fmacro-prefix-map=${CUDNN_FRONTEND_INCLUDE_DIR}/=)
target_link_libraries(cudnn_layers PUBLIC kernelgold::cuda_device ${CUDNN_LIBRARY}
                      PRIVATE CUDA::nvrtc)
target_compile_options(cudnn_layers PRIVATE $<$<CONFIG:Release>:-O1>)
# The frontend only fills in descriptors, outside any timed interval, and optimising it is slow.
set_source_files_properties(graph.cpp PROPERTIES COMPILE_OPTIONS -O0)

kernelgold_add_engine(cudnn cudnn.cpp)
target_link_libraries(engine_cudnn PRIVATE cudnn_layers)

if(BUILD_TESTING)
  add_executable(cudnn_tests tests/cudnn_test.cpp)
  target_link_libraries(cudnn_tests PRIVATE cudnn_layers GTest::gtest_main)
  add_test(NAME cudnn_decisions COMMAND cudnn_tests)
  kernelgold_add_plugin(cudnn_finalizer tests/finalizer.cpp)
  target_link_libraries(cudnn_finalizer PRIVATE cudnn_layers)
  add_test(
    NAME cudnn_graphs_finalize
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tests/graphs_finalize $<TARGET_FILE:kernelgold>
            $<TARGET_FILE:cudnn_finalizer> ${CMAKE_BINARY_DIR}/goldens
            ${CMAKE_CURRENT_BINARY_DIR}/finalized)
  set_tests_properties(cudnn_graphs_finalize PROPERTIES RESOURCE_LOCK goldens)
endif()
