# NCCL's API on xccl's. Each library holds its own copy of xccl, so it works wherever it is copied.
set(sources calls.c config.c create.c end_work.c environment.c group.c handle.c job.c later.c lifetime.c
  memory.c operation.c result.c unsupported.c)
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

# The loader answers a request for libnccl.so.2 with the first loaded library of that soname, before
# any RPATH. libxccl_nccl.so cannot have that soname itself: programs that link it would look for
# NCCL, and ldconfig would put it in NCCL's place. So it is an auxiliary filter: the loader puts our
# libnccl.so.2 in front of it, and both names lead to that one copy. Where the file is missing, it
# works alone. Before glibc 2.32, which brought strerrorname_np, dlopen crashes on a filter.
include(CheckFunctionExists)
check_function_exists(strerrorname_np XCCL_LOADER_OPENS_FILTERS)
if(XCCL_LOADER_OPENS_FILTERS)
  # Through a file, since CMake's generators mangle a dollar sign in a link option.
  file(CONFIGURE OUTPUT filter.options CONTENT "--auxiliary=$ORIGIN/xccl/nccl/libnccl.so.2" @ONLY)
  target_link_options(xccl_nccl PRIVATE "LINKER:@${CMAKE_CURRENT_BINARY_DIR}/filter.options")
endif()
add_dependencies(xccl_nccl xccl_as_nccl)
# Gives the build the path that the file has when installed.
add_custom_command(TARGET xccl_as_nccl POST_BUILD WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  COMMAND ${CMAKE_COMMAND} -E make_directory xccl/nccl
  COMMAND ${CMAKE_COMMAND} -E create_symlink ../../nccl/libnccl.so.2 xccl/nccl/libnccl.so.2)
