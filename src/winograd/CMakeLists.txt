# The header is on the include path of kernelgold::engine, so only its test is built here.
if(BUILD_TESTING)
  add_executable(winograd_tests tests/matrices_test.cpp)
  target_link_libraries(winograd_tests PRIVATE kernelgold::engine GTest::gtest_main)
  gtest_discover_tests(winograd_tests)
endif()
