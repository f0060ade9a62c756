add_executable(engine_library_tests operators_test.cpp plugin_test.cpp)
target_link_libraries(engine_library_tests PRIVATE kernelgold::engine GTest::gtest_main)
# Optimising these would take far longer than running them.
target_compile_options(engine_library_tests PRIVATE -O0)
gtest_discover_tests(engine_library_tests)
