# Each folder of src/ is one object library; together they make libxccl.

add_library(xccl_headers INTERFACE)
add_library(xccl::headers ALIAS xccl_headers)
set_target_properties(xccl_headers PROPERTIES EXPORT_NAME headers)
target_include_directories(xccl_headers INTERFACE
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
  set(exports ${PROJECT_SOURCE_DIR}/src/exports.map)
  target_link_options(xccl PRIVATE LINKER:--version-script=${exports})
  set_target_properties(xccl PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports})
endfunction()
