# Each folder of src/ is one object library; together they make libxccl.

add_library(xccl_headers INTERFACE)
add_library(xccl::headers ALIAS xccl_headers)
set_target_properties(xccl_headers PROPERTIES EXPORT_NAME headers)
xccl_write_headers_digest(${PROJECT_BINARY_DIR}/generated/xccl/headers_digest.h)
target_include_directories(xccl_headers INTERFACE
  $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/generated>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/device_headers>)
target_link_libraries(xccl_headers INTERFACE m) # on the host backend, device functions call it

# xccl_add_layer(<folder> [PUBLIC_API_ONLY] <source>...) makes the target xccl_<folder>.
# A layer includes another as "folder/file.h", unless it is held to the public headers.
function(xccl_add_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer PUBLIC_API_ONLY "" "")
  add_library(xccl_${folder} OBJECT ${layer_UNPARSED_ARGUMENTS})
  target_link_libraries(xccl_${folder} PRIVATE xccl_headers)
  set_target_properties(xccl_${folder} PROPERTIES
    POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  if(NOT layer_PUBLIC_API_ONLY)
    target_include_directories(xccl_${folder} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  endif()
  set_property(GLOBAL APPEND PROPERTY XCCL_LAYERS $<TARGET_OBJECTS:xccl_${folder}>)
endfunction()

function(xccl_link_layers)
  get_property(objects GLOBAL PROPERTY XCCL_LAYERS)
  add_library(xccl SHARED ${objects})
  add_library(xccl_static STATIC ${objects})
  foreach(library xccl xccl_static)
    add_library(xccl::${library} ALIAS ${library})
    target_link_libraries(${library} PUBLIC xccl_headers PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
    set_target_properties(${library} PROPERTIES OUTPUT_NAME xccl LINKER_LANGUAGE C)
  endforeach()

  # With versioned symbols, a program of another release cannot bind to these even if both are loaded.
  set(exports ${PROJECT_BINARY_DIR}/exports.map)
  file(CONFIGURE OUTPUT ${exports} @ONLY CONTENT "XCCL_@XCCL_SOVERSION@ { global: xccl_*; };\n")
  target_link_options(xccl PRIVATE LINKER:--version-script=${exports})
  set_target_properties(xccl PROPERTIES SOVERSION ${XCCL_SOVERSION} LINK_DEPENDS ${exports})
endfunction()
