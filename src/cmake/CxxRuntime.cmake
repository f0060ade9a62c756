# The machine's libstdc++ may be older than the compiler's, and a process loads only one library of
# that name. Programs therefore get a search path to the compiler's. Modules share their process
# with Python, drivers and users' plugins, which may load the machine's first, so they link their own.
execute_process(
  COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libstdc++.so OUTPUT_VARIABLE cxx_runtime
  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
file(REAL_PATH ${cxx_runtime} cxx_runtime)
cmake_path(GET cxx_runtime PARENT_PATH KERNELGOLD_RUNTIME_DIR)
set(CMAKE_BUILD_RPATH ${KERNELGOLD_RUNTIME_DIR})
set(CMAKE_INSTALL_RPATH ${KERNELGOLD_RUNTIME_DIR})
# Arithmetic helpers, such as those of bfloat16_t that std::format calls, are missing from an older
# libgcc_s. They are linked statically, which leaves only the unwinder to come from that library.
string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -lgcc")

# kernelgold_link_private_runtime(TARGET)
# Links libstdc++ statically into a module, and hides it from the rest of the process.
function(kernelgold_link_private_runtime target)
  set(exports ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/module_exports.map)
  target_link_options(${target} PRIVATE -static-libstdc++ LINKER:--version-script=${exports}
                      LINKER:--gc-sections $<$<CONFIG:Release>:LINKER:--strip-debug>)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports} BUILD_RPATH ""
                                             INSTALL_RPATH "")
endfunction()
