# Links no xccl, and finds the library by its path.
add_executable(xccl_nccl_loader loader.c)
target_include_directories(xccl_nccl_loader PRIVATE ${PROJECT_SOURCE_DIR}/include/xccl/nccl)
target_link_libraries(xccl_nccl_loader PRIVATE ${CMAKE_DL_LIBS})

# ways_test.sh builds these in several ways. Here they get the project's warnings.
add_library(xccl_nccl_mocks OBJECT mock_framework.c mock_nccl.c)
target_include_directories(xccl_nccl_mocks PRIVATE ${PROJECT_SOURCE_DIR}/include/xccl/nccl)

add_test(NAME nccl_library
  COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/library_test.sh ${PROJECT_BINARY_DIR})

add_executable(xccl_nccl_vanish vanish.c)
target_link_libraries(xccl_nccl_vanish PRIVATE xccl::nccl xccl::xccl Threads::Threads)
add_test(NAME nccl_vanish
  COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/vanish_test.sh ${PROJECT_BINARY_DIR})
