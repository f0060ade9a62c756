# Only the loops of kernelgold_loops gain from -O3, and -O1 compiles much faster.
add_compile_options($<$<CONFIG:Release>:-O1>)

# The code that both the harness and its workers use.
add_library(
  kernelgold_support STATIC
  support/files.cpp
  support/input_error.cpp
  support/json.cpp
  support/text.cpp
  worker/protocol.cpp)
target_include_directories(kernelgold_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(kernelgold_support PUBLIC kernelgold::engine nlohmann_json::nlohmann_json)

add_executable(kernelgold-worker worker/launcher.cpp)
target_link_libraries(kernelgold-worker PRIVATE ${CMAKE_DL_LIBS})
# A plugin would inherit the search path.
set_target_properties(kernelgold-worker PROPERTIES BUILD_RPATH "" INSTALL_RPATH "")
add_library(kernelgold_server MODULE worker/guarded_slots.cpp worker/server.cpp
            worker/timed_plan.cpp worker/timing_audit.cpp worker/timing_loop.cpp)
target_link_libraries(kernelgold_server PRIVATE kernelgold_support benchmark::benchmark)
kernelgold_link_private_runtime(kernelgold_server)
set_target_properties(kernelgold_server PROPERTIES PREFIX "" OUTPUT_NAME server)
set_target_properties(
  kernelgold-worker kernelgold_server
  PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${KERNELGOLD_LIBRARY_DIR}
             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${KERNELGOLD_LIBRARY_DIR})
install(TARGETS kernelgold-worker kernelgold_server DESTINATION ${KERNELGOLD_LIBRARY_DIR})

add_library(
  kernelgold_loops OBJECT
  execution/case_buffers.cpp
  support/hash.cpp
  support/relayout.cpp
  timing/multiply_add.cpp
  verification/score.cpp
  verification/tolerance.cpp
  verification/verify.cpp)
target_compile_options(kernelgold_loops PRIVATE $<$<CONFIG:Release>:-O3> -fno-math-errno
                                                -fopenmp-simd)
target_include_directories(kernelgold_loops SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(kernelgold_loops PRIVATE kernelgold_support hwy::hwy)
# Highway includes these in themselves, once for each instruction set.
set_source_files_properties(timing/multiply_add.cpp verification/score.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(
  kernelgold_harness STATIC
  $<TARGET_OBJECTS:kernelgold_loops>
  cases/golden.cpp cases/hdf5.cpp cases/lock.cpp cases/selection.cpp cases/shards.cpp
  checks/apply_expectations.cpp checks/call_sequence.cpp checks/case_checks.cpp checks/checker.cpp
  checks/output_saver.cpp
  diagnosis/diagnosis.cpp diagnosis/error_pattern.cpp diagnosis/missing_declaration.cpp
  diagnosis/regions.cpp
  execution/case_runner.cpp
  output/comparison_report.cpp output/junit.cpp output/output_directory.cpp
  output/result_json.cpp output/terminal.cpp output/timing_table.cpp
  results/comparison.cpp results/context.cpp
  support/interpreter.cpp support/interrupt.cpp support/machine.cpp support/parallel.cpp
  support/process.cpp support/statistics.cpp support/toml_file.cpp
  targets/expectations.cpp targets/targets.cpp
  timing/bench.cpp timing/comparison.cpp timing/paired_test.cpp timing/probes.cpp timing/sampler.cpp
  timing/timed_case.cpp
  verification/correlation.cpp verification/integer_rounding.cpp
  worker/arena.cpp worker/worker.cpp)
target_compile_definitions(
  kernelgold_harness
  PUBLIC KERNELGOLD_VERSION="${PROJECT_VERSION}"
  PRIVATE KERNELGOLD_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
target_link_libraries(kernelgold_harness PUBLIC kernelgold_support HDF5::HDF5 hwy::hwy
                                                pugixml::pugixml tomlplusplus::tomlplusplus)
add_dependencies(kernelgold_harness kernelgold-worker kernelgold_server python_bridge)

add_executable(
  kernelgold
  commands/allclose.cpp commands/bench.cpp commands/command_line.cpp commands/compare.cpp
  commands/coverage.cpp
  commands/listings.cpp commands/new_engine.cpp commands/options.cpp commands/project_file.cpp
  commands/python.cpp commands/search.cpp commands/selftest.cpp commands/serve_tests.cpp
  commands/session.cpp commands/shrinker.cpp
  main.cpp)
target_link_libraries(kernelgold PRIVATE kernelgold_faults kernelgold_harness CLI11::CLI11)
# The commands only parse options and call the library.
target_compile_options(kernelgold PRIVATE $<$<CONFIG:Release>:-Og>)
set_target_properties(kernelgold PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_executable(kernelgold::cli ALIAS kernelgold)
install(TARGETS kernelgold DESTINATION bin)
add_dependencies(programs kernelgold)

add_subdirectory(faults)
if(BUILD_TESTING)
  add_subdirectory(benchmarks)
  add_subdirectory(gtest)
  add_subdirectory(tests)
endif()
