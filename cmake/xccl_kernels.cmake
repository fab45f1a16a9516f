# Builds kernels for both backends, in xccl's own tree and in its users' projects.
cmake_policy(VERSION 3.22)

# Sets the cache variable XCCL_NVCC, unless the user has.
function(xccl_find_nvcc)
  find_program(XCCL_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
endfunction()

# xccl_cuda_architectures(<variable>)
#
# Gives the SM numbers that XCCL_CUDA_ARCHITECTURES stands for, in rising order. There are none where
# xccl lacks the cuda backend or this machine lacks nvcc.
function(xccl_cuda_architectures out)
  set(${out} "" PARENT_SCOPE)
  get_property(have_cuda GLOBAL PROPERTY XCCL_HAVE_CUDA)
  if(NOT have_cuda OR (DEFINED XCCL_WITH_CUDA AND NOT XCCL_WITH_CUDA))
    return()
  endif()
  xccl_find_nvcc()
  if(NOT XCCL_NVCC)
    message(WARNING "Without nvcc, kernels are built for the host backend only: "
      "set CUDA_HOME, or accept that with -DXCCL_WITH_CUDA=OFF")
    return()
  endif()

  string(REGEX REPLACE "[, ]+" ";" numbers "${XCCL_CUDA_ARCHITECTURES}")
  if(numbers STREQUAL "portable")
    # The code of a generation's first GPU runs on its later ones.
    execute_process(COMMAND ${XCCL_NVCC} --list-gpu-code OUTPUT_VARIABLE known)
    string(REGEX MATCHALL "[0-9]+" numbers "${known}")
    list(FILTER numbers INCLUDE REGEX "^([89]|[1-9][0-9])0$")
  endif()
  list(TRANSFORM numbers REPLACE "^sm_|\\." "")
  if(NOT numbers MATCHES "^[0-9]+[af]?(;[0-9]+[af]?)*$")
    message(FATAL_ERROR "XCCL_CUDA_ARCHITECTURES is '${XCCL_CUDA_ARCHITECTURES}': "
      "give SM numbers, such as 80;90, or the word portable")
  endif()
  list(SORT numbers COMPARE NATURAL)
  set(${out} ${numbers} PARENT_SCOPE)
endfunction()

# Has nvcc compile one source with the target's include folders and definitions, and embeds the result.
function(xccl_embed_kernels target source flags)
  get_filename_component(path ${source} ABSOLUTE)
  file(RELATIVE_PATH stem ${CMAKE_CURRENT_SOURCE_DIR} ${path})
  cmake_path(REMOVE_EXTENSION stem LAST_ONLY)
  string(MAKE_C_IDENTIFIER xccl_image_${target}_${stem} symbol)
  set(image ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.fatbin)
  set(embedding ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.c)
  set(includes $<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>)
  set(definitions $<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>)

  add_custom_command(OUTPUT ${image}
    COMMAND ${XCCL_NVCC} ${flags} "$<$<BOOL:${includes}>:-I$<JOIN:${includes},;-I>>"
            "$<$<BOOL:${definitions}>:-D$<JOIN:${definitions},;-D>>"
            -MD -MF ${image}.d -o ${image} ${path}
    DEPENDS ${path} DEPFILE ${image}.d COMMAND_EXPAND_LISTS VERBATIM
    COMMENT "Compiling the kernels of ${source}")
  add_custom_command(OUTPUT ${embedding}
    COMMAND ${CMAKE_COMMAND} -DIMAGE=${image} -DSYMBOL=${symbol} -DOUTPUT=${embedding}
            -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/xccl_embed.cmake
    DEPENDS ${image} VERBATIM COMMENT "Embedding the kernels of ${source}")
  target_sources(${target} PRIVATE ${embedding})
  set_property(SOURCE ${source} APPEND PROPERTY COMPILE_DEFINITIONS XCCL_KERNEL_IMAGE=${symbol})
endfunction()

# xccl_add_kernels(<target> <source>...)
#
# Adds C sources that define kernels with XCCL_KERNEL. The C compiler builds each for the host backend.
# Where xccl has the cuda backend, nvcc builds it again into a fat binary that the target embeds.
# Call it in the folder that made the target.
function(xccl_add_kernels target)
  if(NOT CMAKE_C_COMPILER_LOADED)
    message(FATAL_ERROR "xccl_add_kernels needs a C compiler: add C to the languages of project()")
  endif()
  target_sources(${target} PRIVATE ${ARGN})
  # Kernels view bytes as words, and a reduction must not fuse a multiply with the next add.
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS -fno-strict-aliasing -ffp-contract=off)

  xccl_cuda_architectures(numbers)
  if(NOT numbers)
    return()
  endif()

  set(flags -x cu -std=c++17 -fatbin -Xfatbin -compress-all)
  foreach(sm ${numbers})
    list(APPEND flags -gencode arch=compute_${sm},code=sm_${sm})
  endforeach()
  # For any other GPU, the driver compiles the newest PTX that is not newer than that GPU.
  list(GET numbers 0 -1 ends)
  list(REMOVE_DUPLICATES ends)
  foreach(sm ${ends})
    list(APPEND flags -gencode arch=compute_${sm},code=compute_${sm})
  endforeach()
  if(XCCL_GPU_JITTER)
    list(APPEND flags -DXCCL_GPU_JITTER)
  endif()
  if(XCCL_WERROR)
    list(APPEND flags -Werror all-warnings)
  endif()
  foreach(source ${ARGN})
    xccl_embed_kernels(${target} ${source} "${flags}")
  endforeach()
endfunction()
