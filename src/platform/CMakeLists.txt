file(GLOB sources CONFIGURE_DEPENDS *.c)
xccl_add_layer(platform ${sources})

set_property(SOURCE version.c numa.c APPEND PROPERTY COMPILE_DEFINITIONS
  XCCL_HAVE_IB=$<BOOL:${XCCL_HAVE_IB}> XCCL_HAVE_JSON=$<BOOL:${XCCL_HAVE_JSON}>
  XCCL_HAVE_CUDA=$<BOOL:${XCCL_HAVE_CUDA}> XCCL_HAVE_NUMA=$<BOOL:${XCCL_HAVE_NUMA}>)

if(XCCL_HAVE_CUDA AND EXISTS ${XCCL_CUDA_INCLUDE}/nvtx3/nvToolsExt.h)
  target_sources(xccl_platform PRIVATE profiler/nvtx.c)
  target_include_directories(xccl_platform SYSTEM PRIVATE ${XCCL_CUDA_INCLUDE})
else()
  target_sources(xccl_platform PRIVATE profiler/absent.c)
endif()

xccl_add_source_digest(xccl_platform)
