# Device support for engines and users' plugins: kernelgold::device, and with it
# kernelgold::opencl_device and kernelgold::cuda_device where their toolkits are found.
add_library(kernelgold_device STATIC device.cpp device_plan.cpp guarded_buffer.cpp tuner.cpp)
add_library(kernelgold::device ALIAS kernelgold_device)
target_link_libraries(kernelgold_device PUBLIC kernelgold::engine)

find_package(OpenCL QUIET)
find_path(OpenCL_HPP_DIR CL/opencl.hpp HINTS ${OpenCL_INCLUDE_DIRS})
if(OpenCL_FOUND AND OpenCL_HPP_DIR)
  add_library(kernelgold_opencl_device STATIC opencl_device.cpp)
  add_library(kernelgold::opencl_device ALIAS kernelgold_opencl_device)
  target_include_directories(kernelgold_opencl_device SYSTEM PUBLIC ${OpenCL_HPP_DIR})
  target_link_libraries(kernelgold_opencl_device PUBLIC kernelgold::device OpenCL::OpenCL)

  if(BUILD_TESTING)
    add_executable(device_tests tests/device_plan_test.cpp)
    target_link_libraries(device_tests PRIVATE kernelgold::opencl_device GTest::gtest_main)
    add_test(NAME device_plan COMMAND device_tests)
  endif()
endif()

if(CUDAToolkit_FOUND)
  add_library(kernelgold_cuda_device STATIC cuda_device.cpp hold_stream.cu read_memory.cu)
  add_library(kernelgold::cuda_device ALIAS kernelgold_cuda_device)
  # The static runtime needs only the driver, and says so if there is none.
  target_link_libraries(kernelgold_cuda_device PUBLIC kernelgold::device CUDA::cudart_static)
endif()
