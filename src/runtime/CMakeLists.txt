xccl_add_layer(runtime
  copier.c device.c export.c headers.c import.c kernel.c order.c memfd.c quarantine.c rdma.c share.c span.c stream.c
  host/backend.c host/graph.c host/team.c)

if(XCCL_HAVE_CUDA)
  target_sources(xccl_runtime PRIVATE
    cuda/backend.c cuda/copier.c cuda/copy_context.c cuda/driver.c cuda/export.c cuda/gpu.c cuda/import.c
    cuda/kernel.c cuda/launch.c cuda/library.c cuda/memory.c cuda/rdma.c cuda/retire.c cuda/stream.c)
  file(STRINGS ${XCCL_CUDA_INCLUDE}/cudaTypedefs.h multicast REGEX PFN_cuMulticastCreate_v12010)
  if(multicast)
    target_sources(xccl_runtime PRIVATE cuda/multicast.c)
  else()
    target_sources(xccl_runtime PRIVATE cuda/no_multicast.c)
  endif()
  target_include_directories(xccl_runtime SYSTEM PRIVATE ${XCCL_CUDA_INCLUDE})
  xccl_add_kernels(xccl_runtime cuda/counter_kernel.c)
else()
  target_sources(xccl_runtime PRIVATE cuda/absent.c)
endif()
