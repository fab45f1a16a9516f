# NCCL's API on xccl's. Each library holds its own copy of xccl, so it works wherever it is copied.
set(sources calls.c config.c create.c environment.c group.c handle.c job.c lifetime.c memory.c
  operation.c result.c unsupported.c)
add_library(xccl_nccl_objects OBJECT ${sources})
target_link_libraries(xccl_nccl_objects PRIVATE xccl_headers)
set_target_properties(xccl_nccl_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET default)

# A profiler that defines ncclX itself reaches the library through pncclX.
set(aliases "")
foreach(source ${sources})
  file(STRINGS ${source} lines REGEX "^(ncclResult_t |const char \\*|NOT_OFFERED\\([A-Za-z_]+, )nccl")
  string(REGEX MATCHALL "nccl[A-Z][A-Za-z0-9]+[(,]" names "${lines}")
  list(TRANSFORM names REPLACE "(.+)[(,]" "LINKER:--defsym=p\\1=\\1")
  list(APPEND aliases ${names})
endforeach()

foreach(library xccl_nccl xccl_as_nccl)
  add_library(${library} SHARED $<TARGET_OBJECTS:xccl_nccl_objects>)
  target_link_libraries(${library} PRIVATE xccl_static Threads::Threads)
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/xccl/nccl>)
  # Its threads may outlive a dlclose, and its own calls must not bind to another NCCL.
  target_link_options(${library} PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic ${aliases}
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endforeach()
add_library(xccl::nccl ALIAS xccl_nccl)
set_target_properties(xccl_nccl PROPERTIES EXPORT_NAME nccl)
set_target_properties(xccl_as_nccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/nccl)
