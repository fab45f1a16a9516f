# A user's project. It takes xccl from the folder XCCL_FOLDER, from the git URL XCCL_URL, or installed.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES C CXX)
enable_testing() # so that any test of xccl's would show
set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)

if(XCCL_FOLDER)
  add_subdirectory(${XCCL_FOLDER} xccl)
elseif(XCCL_URL)
  include(FetchContent)
  FetchContent_Declare(xccl GIT_REPOSITORY ${XCCL_URL} GIT_TAG main)
  FetchContent_MakeAvailable(xccl)
else()
  find_package(xccl 0.1 REQUIRED COMPONENTS ${XCCL_NEEDED})
endif()

add_executable(allreduce allreduce.c)
target_link_libraries(allreduce PRIVATE xccl::xccl)

configure_file(allreduce.c allreduce.cpp COPYONLY)
add_executable(allreduce_static ${PROJECT_BINARY_DIR}/allreduce.cpp)
target_link_libraries(allreduce_static PRIVATE xccl::xccl_static)

add_executable(own_kernel)
xccl_add_kernels(own_kernel own_kernel.c)
set_target_properties(own_kernel PROPERTIES C_STANDARD 11)
target_compile_definitions(own_kernel PRIVATE ANSWER=42)
target_link_libraries(own_kernel PRIVATE xccl::xccl)

add_executable(nccl_allreduce EXCLUDE_FROM_ALL nccl_allreduce.c)
target_link_libraries(nccl_allreduce PRIVATE xccl::nccl)
