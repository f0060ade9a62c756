# The last step of a relocatable installation. It copies the shared libraries that each binary
# needs, and sets the binary's RPATH to the directory of those copies alone.
#
# auditwheel is unsuitable: it bundles one C++ runtime for all binaries and moves programs out of
# bin/.
cmake_policy(VERSION 4.4)
find_program(patchelf patchelf REQUIRED)
set(prefix $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX})

# The C library, the GPU driver's libraries and cuDNN must come from the target machine.
set(never_bundled "^(ld-linux|lib(c|m|mvec|dl|rt|pthread|resolv|OpenCL|cuda|cudnn|nvrtc)\\.so)")
# So must the C++ runtime in a worker process, because a driver or a user's plugin may need a newer
# one than the compiler's. A runtime outside the system's directories belongs to a library that
# needs it.
set(system_runtime "^(/usr)?/lib.*/lib(stdc\\+\\+|gcc_s)\\.so")
set(compiler_runtime ${compiler_runtime_dir}/libstdc++.so.6 ${compiler_runtime_dir}/libgcc_s.so.1)

function(set_search_path binary path)
  # DT_RPATH, unlike DT_RUNPATH, takes precedence over LD_LIBRARY_PATH.
  execute_process(COMMAND ${patchelf} --force-rpath --set-rpath ${path} ${binary}
                  COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(GLOB binaries ${prefix}/bin/kernelgold ${prefix}/lib/kernelgold/*.so
     ${prefix}/lib/kernelgold/engines/*.so)
foreach(binary IN LISTS binaries)
  set(inputs EXECUTABLES ${binary})
  if(binary MATCHES "\\.so$")
    set(inputs MODULES ${binary} POST_EXCLUDE_REGEXES ${system_runtime}
               POST_EXCLUDE_FILES ${compiler_runtime})
  endif()
  file(GET_RUNTIME_DEPENDENCIES ${inputs} PRE_EXCLUDE_REGEXES ${never_bundled}
       RESOLVED_DEPENDENCIES_VAR libraries)
  if(NOT libraries)
    execute_process(COMMAND ${patchelf} --remove-rpath ${binary} COMMAND_ERROR_IS_FATAL ANY)
    continue()
  endif()

  # One directory per binary, because two binaries may need different libraries of the same name.
  cmake_path(GET binary STEM binary_name)
  set(bundle_directory ${prefix}/lib/kernelgold/bundled/${binary_name})
  file(MAKE_DIRECTORY ${bundle_directory})
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    file(COPY_FILE ${library} ${bundle_directory}/${name})
    file(CHMOD ${bundle_directory}/${name} PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
    execute_process(COMMAND strip --strip-debug ${bundle_directory}/${name}
                    COMMAND_ERROR_IS_FATAL ANY)
    set_search_path(${bundle_directory}/${name} $ORIGIN)
  endforeach()
  cmake_path(GET binary PARENT_PATH origin)
  cmake_path(RELATIVE_PATH bundle_directory BASE_DIRECTORY ${origin})
  set_search_path(${binary} $ORIGIN/${bundle_directory})
endforeach()
