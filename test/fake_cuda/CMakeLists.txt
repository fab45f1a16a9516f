# The rules that the fake and the real driver must both keep.
xccl_add_test_program(xccl_driver_rules rules)
target_sources(xccl_driver_rules PRIVATE ../unit/main.c)
target_include_directories(xccl_driver_rules PRIVATE . ../unit)
target_link_libraries(xccl_driver_rules PRIVATE xccl::xccl xccl_check)

# The fake CUDA driver, lib/fake-gpus/libcuda.so.1. It holds the kernels of these targets, compiled
# once more for driver/target.h. Their names must differ.
set(owners xccl_runtime xccl_core xccl_channels xccl_collectives xccl_plan xccl_comm xccl_command_objects
  xccl_mp_unit xccl_unit xccl_driver_rules)

file(GLOB sources CONFIGURE_DEPENDS driver/*.c)
add_library(xccl_fake_cuda SHARED ${sources})
target_include_directories(xccl_fake_cuda PRIVATE .)
target_include_directories(xccl_fake_cuda SYSTEM PRIVATE ${XCCL_CUDA_INCLUDE})
target_link_libraries(xccl_fake_cuda PRIVATE xccl_headers Threads::Threads)
# Its threads outlive a dlclose.
target_link_options(xccl_fake_cuda PRIVATE LINKER:-z,defs LINKER:-z,nodelete LINKER:-z,now)
set_target_properties(xccl_fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/fake-gpus C_VISIBILITY_PRESET hidden)

foreach(owner IN LISTS owners)
  get_target_property(folder ${owner} SOURCE_DIR)
  get_target_property(candidates ${owner} SOURCES)
  list(FILTER candidates INCLUDE REGEX "\\.c$")
  set(kernels "")
  foreach(source IN LISTS candidates)
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${folder})
    get_source_file_property(definitions ${source} TARGET_DIRECTORY ${owner} COMPILE_DEFINITIONS)
    if(definitions MATCHES XCCL_KERNEL_IMAGE)
      list(APPEND kernels ${source})
    endif()
  endforeach()

  add_library(${owner}_faked OBJECT ${kernels})
  target_include_directories(${owner}_faked PRIVATE $<TARGET_PROPERTY:${owner},INCLUDE_DIRECTORIES>)
  target_compile_options(${owner}_faked PRIVATE -O1 -fno-strict-aliasing -ffp-contract=off
    -fsanitize=thread --param=tsan-instrument-func-entry-exit=0
    -include ${CMAKE_CURRENT_SOURCE_DIR}/driver/target.h)
  set_target_properties(${owner}_faked PROPERTIES
    POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden EXPORT_COMPILE_COMMANDS OFF)
  target_sources(xccl_fake_cuda PRIVATE $<TARGET_OBJECTS:${owner}_faked>)
endforeach()
