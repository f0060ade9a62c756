list(APPEND kernel_sources native/wgmma_conv.cu)
list(TRANSFORM kernel_sources PREPEND ../)
add_library(cuda_emulation STATIC fiber.cpp host_device.cpp runtime.cpp wgmma.cpp ${kernel_sources}
                                  $<TARGET_OBJECTS:cuda_plans>)
target_include_directories(cuda_emulation PUBLIC .)
target_link_libraries(cuda_emulation PUBLIC kernelgold_gpu)
# A misaligned access faults on a GPU, and traps here. Offsets into padding may wrap.
set(kernel_options -O1 -w -fsanitize=alignment -fsanitize-trap=alignment -fno-strict-aliasing
                   -fwrapv -ffp-contract=off)
set_source_files_properties(
  ${kernel_sources} PROPERTIES LANGUAGE CXX SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS
                                                                          "${kernel_options}")

# With control-flow protection, the jumps would assume that all fibers share one shadow stack.
set_source_files_properties(fiber.cpp PROPERTIES COMPILE_OPTIONS -fcf-protection=none)

kernelgold_add_plugin(cuda_emulated engine.cpp)
target_link_libraries(cuda_emulated PRIVATE cuda_emulation)

add_executable(cuda_emulation_tests ../tests/emulator_test.cpp ../tests/native_kernels_test.cpp)
target_link_libraries(cuda_emulation_tests PRIVATE cuda_emulation GTest::gtest_main)
target_compile_options(cuda_emulation_tests PRIVATE -O0)
add_test(NAME cuda_emulation COMMAND cuda_emulation_tests)

# `ci/full emulation` runs every variant on the entire precommit tier.
foreach(variant stencil global_pool row_split wgmma)
  set(tier precommit)
  if(variant STREQUAL wgmma)
    set(tier smoke)
  endif()
  set(options conv pool split --tier ${tier} --golden ${CMAKE_BINARY_DIR}/goldens --out
              ${CMAKE_CURRENT_BINARY_DIR}/${variant})
  add_test(NAME cuda_emulated_${variant}
           COMMAND kernelgold check --engine $<TARGET_FILE:cuda_emulated>:${variant} ${options})
  set_tests_properties(cuda_emulated_${variant} PROPERTIES FIXTURES_REQUIRED precommit_goldens)
endforeach()
add_test(NAME generate_precommit_goldens
         COMMAND kernelgold generate --golden ${CMAKE_BINARY_DIR}/goldens)
set_tests_properties(generate_precommit_goldens PROPERTIES FIXTURES_SETUP precommit_goldens
                                                           RESOURCE_LOCK goldens)
