# Digests by which the library refuses kernels of other headers, and ranks of other source code.

# Sets `out` to a SHA-256 of the files' contents.
function(xccl_digest out)
  set(digests "")
  foreach(file IN LISTS ARGN)
    file(SHA256 ${file} digest)
    string(APPEND digests ${digest})
  endforeach()
  string(SHA256 digest ${digests})
  set(${out} ${digest} PARENT_SCOPE)
endfunction()

# As a script, writes the C file OUTPUT with a digest of the files that the file SOURCES lists.
if(CMAKE_SCRIPT_MODE_FILE)
  file(STRINGS ${SOURCES} sources ENCODING UTF-8)
  xccl_digest(digest ${sources})
  string(SUBSTRING ${digest} 0 16 digest)
  file(WRITE ${OUTPUT} "#include \"platform/source_digest.h\"
const uint64_t xccl_source_digest = 0x${digest}u;
")
  return()
endif()

function(xccl_write_headers_digest output)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/device_headers/*.h)
  list(APPEND headers
    ${PROJECT_SOURCE_DIR}/include/xccl/types.h ${PROJECT_SOURCE_DIR}/include/xccl/handles.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
  xccl_digest(digest ${headers})
  string(SUBSTRING ${digest} 0 8 digest)
  file(CONFIGURE OUTPUT ${output} @ONLY CONTENT "/* See xccl/headers_mark.h. */
#define XCCL_HEADERS_DIGEST 0x@digest@u
")
endfunction()

# Defines xccl_source_digest in the target. It is taken while building, so an edit costs one link.
function(xccl_add_source_digest target)
  set(code src/*.[ch] include/*.h device_headers/*.h)
  list(TRANSFORM code PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB_RECURSE code CONFIGURE_DEPENDS ${code})
  list(JOIN code "\n" lines)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/source_digest)
  file(CONFIGURE OUTPUT ${stem}.list @ONLY CONTENT "@lines@")
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
  add_custom_command(OUTPUT ${stem}.c
    COMMAND ${CMAKE_COMMAND} -DSOURCES=${stem}.list -DOUTPUT=${stem}.c -P ${script}
    DEPENDS ${code} ${stem}.list ${script} VERBATIM COMMENT "Taking the digest of the source")
  target_sources(${target} PRIVATE ${stem}.c)
endfunction()
