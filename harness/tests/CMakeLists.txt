kernelgold_add_plugin(scripted scripted_engine.cpp)
target_compile_definitions(scripted PRIVATE REFERENCE_PLUGIN="$<TARGET_FILE:engine_reference>")

add_executable(harness_tests relayout_test.cpp statistics_test.cpp)
target_link_libraries(harness_tests PRIVATE kernelgold_harness GTest::gtest_main)
gtest_discover_tests(harness_tests)

add_executable(verification_tests diagnosis_test.cpp simulated_kernels.cpp verification_test.cpp)
target_link_libraries(verification_tests PRIVATE kernelgold_harness GTest::gtest_main)
# Only the kernels gain from optimising, and they must round alike with and without FMA.
set_source_files_properties(diagnosis_test.cpp verification_test.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_compile_options(verification_tests PRIVATE -ffp-contract=off)
gtest_discover_tests(verification_tests)
