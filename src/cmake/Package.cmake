# Installs the files for find_package(kernelgold), `kernelgold new-engine` and the CI templates.
# Include it last.
include(CMakePackageConfigHelpers)

set(package_dir lib/cmake/kernelgold)
write_basic_package_version_file(kernelgoldConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES src/cmake/kernelgoldConfig.cmake src/cmake/KernelgoldPlugin.cmake
              ${PROJECT_BINARY_DIR}/kernelgoldConfigVersion.cmake DESTINATION ${package_dir})
install(DIRECTORY harness/gtest DESTINATION ${package_dir} PATTERN CMakeLists.txt EXCLUDE)

install(DIRECTORY src/kernelgold DESTINATION include PATTERN *.cpp EXCLUDE)
install(DIRECTORY src/kernelgold DESTINATION ${KERNELGOLD_DATA_DIR}/src FILES_MATCHING
        PATTERN *.cpp)
install(DIRECTORY src/device DESTINATION ${KERNELGOLD_DATA_DIR}/src
        REGEX "/(tests|CMakeLists\\.txt)$" EXCLUDE)

install(DIRECTORY src/starters DESTINATION ${KERNELGOLD_DATA_DIR} PATTERN project.sh EXCLUDE)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/starters
     ${PROJECT_BINARY_DIR}/${KERNELGOLD_DATA_DIR}/starters SYMBOLIC)

# This repository's CI jobs, installed as templates for other repositories.
set(templates ${KERNELGOLD_DATA_DIR}/templates)
install(DIRECTORY .github DESTINATION ${templates} FILES_MATCHING PATTERN kernelgold-*.yml)
install(DIRECTORY ci/kernelgold DESTINATION ${templates}/ci USE_SOURCE_PERMISSIONS
        PATTERN project.sh EXCLUDE)
install(FILES src/starters/project.sh DESTINATION ${templates}/ci/kernelgold)

if(KERNELGOLD_BUNDLE_LIBRARIES)
  install(CODE "set(compiler_runtime_dir \"${KERNELGOLD_RUNTIME_DIR}\")")
  install(SCRIPT src/cmake/BundleLibraries.cmake)
endif()
