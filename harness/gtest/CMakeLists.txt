include(KernelgoldTests.cmake)

# An engine that was built must be available, unless it needs a device. PoCL's device is the CPU.
set(optional_engines cuda cudnn)
if(NOT EXISTS /etc/OpenCL/vendors/pocl.icd)
  list(APPEND optional_engines opencl)
endif()

get_property(engines GLOBAL PROPERTY KERNELGOLD_ENGINES)
foreach(engine IN LISTS engines)
  set(options EACH_CASE)
  if(engine IN_LIST optional_engines)
    list(APPEND options OPTIONAL)
  endif()
  # These are too slow for the entire precommit tier, which `ci/full variants` gives them.
  if(engine STREQUAL opencl)
    list(APPEND options TIER smoke)
  elseif(engine STREQUAL reference)
    list(APPEND options SUITES conv pool split TIER precommit)
  endif()
  kernelgold_add_tests(${engine}_cases ENGINE ${engine}:* ${options})
  add_dependencies(${engine}_cases engine_${engine})
endforeach()
