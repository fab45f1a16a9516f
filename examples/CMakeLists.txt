# Part of xccl's build, and also a project of its own against an installed xccl.
if(NOT TARGET xccl::xccl)
  cmake_minimum_required(VERSION 3.22)
  project(xccl_examples LANGUAGES C)
  find_package(xccl REQUIRED)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

function(add_example name)
  add_executable(example_${name} ${ARGN})
  target_link_libraries(example_${name} PRIVATE xccl::xccl m)
endfunction()

foreach(name builtin bootstrap dead_rank)
  add_example(${name} ${name}.c)
endforeach()

foreach(name put_signal allgather allreduce packets port_channel proxy_request switch_channel)
  add_example(${name})
  xccl_add_kernels(example_${name} ${name}.c)
endforeach()

add_example(experts experts/main.c)
xccl_add_kernels(example_experts experts/exchange.c experts/model.c)

xccl_cuda_architectures(architectures)
if(architectures)
  set(CMAKE_CUDA_COMPILER ${XCCL_NVCC})
  set(CMAKE_CUDA_ARCHITECTURES ${architectures})
  enable_language(CUDA)
  add_example(cuda_runtime cuda_runtime.cu)
  add_library(example_clustered STATIC fused_norm/clustered.cu)
  # The flags of xccl's own build are for a C compiler.
  set_target_properties(example_cuda_runtime example_clustered
                        PROPERTIES COMPILE_OPTIONS "" CUDA_STANDARD 17)
else()
  add_library(example_clustered STATIC fused_norm/no_clusters.c)
endif()
target_link_libraries(example_clustered PRIVATE xccl::xccl)

add_example(fused_norm fused_norm/main.c)
xccl_add_kernels(example_fused_norm fused_norm/fused.c fused_norm/norm.c)
target_link_libraries(example_fused_norm PRIVATE example_clustered)
