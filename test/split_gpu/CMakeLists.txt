# lib/split-gpu/libcuda.so.1, which shows one GPU as several: see scripts/with-split-gpu.
add_library(xccl_split_gpu SHARED shim.c)
target_include_directories(xccl_split_gpu SYSTEM PRIVATE ${XCCL_CUDA_INCLUDE})
target_link_options(xccl_split_gpu PRIVATE LINKER:-Bsymbolic)
target_link_libraries(xccl_split_gpu PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(xccl_split_gpu PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/split-gpu)
