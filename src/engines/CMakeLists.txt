# Each engine's directory finds what it needs, or says why the engine is not built.
foreach(engine reference cpu onednn opencl cuda cudnn)
  if(engine IN_LIST KERNELGOLD_EXCLUDED_ENGINES)
    kernelgold_skip_engine(${engine} "it is in KERNELGOLD_EXCLUDED_ENGINES")
  else()
    add_subdirectory(${engine})
  endif()
endforeach()
