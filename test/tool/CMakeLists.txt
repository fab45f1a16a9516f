# The command again, with the tests' reference in place of the library's collectives.
add_executable(xccl_on_reference reference_submit.c
  ../mp_unit/reference_number.c ../mp_unit/reference_reduce.c)
target_include_directories(xccl_on_reference PRIVATE ../mp_unit)
target_link_libraries(xccl_on_reference PRIVATE xccl_command_objects xccl::xccl m)
target_link_options(xccl_on_reference PRIVATE LINKER:--wrap=xccl_submit,--wrap=xccl_algorithm_for)

add_executable(xccl_late_rank)
xccl_add_kernels(xccl_late_rank late_rank.c)
target_link_libraries(xccl_late_rank PRIVATE xccl::xccl)

if(XCCL_HAVE_CUDA AND EXISTS ${XCCL_CUDA_INCLUDE}/nvtx3/nvToolsExt.h)
  add_library(xccl_test_profiler MODULE profiler.c)
  target_include_directories(xccl_test_profiler SYSTEM PRIVATE ${XCCL_CUDA_INCLUDE})
endif()

foreach(part trace run perf yardstick tune plan info example setup)
  add_test(NAME tool_${part}
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/${part}_test.sh ${PROJECT_BINARY_DIR})
endforeach()
