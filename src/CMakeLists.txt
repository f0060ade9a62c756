include(cmake/KernelgoldEngine.cmake)

# A glob, as in the installed package, so that a new operator needs no line here.
file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS kernelgold/*.cpp)
add_library(kernelgold_engine STATIC ${engine_sources})
# The loops of window_norms.cpp vectorize only with these.
target_compile_options(kernelgold_engine PRIVATE -fno-math-errno -fopenmp-simd)
add_library(kernelgold::engine ALIAS kernelgold_engine)
target_include_directories(kernelgold_engine PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(kernelgold_engine PUBLIC ${CMAKE_DL_LIBS})

add_subdirectory(device)
add_subdirectory(gpu)
add_subdirectory(engines)
add_subdirectory(python)
add_subdirectory(winograd)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
