cmake_minimum_required(VERSION 3.22)
project(xccl VERSION 0.1.0 LANGUAGES C DESCRIPTION "GPU collectives from channel primitives")
set(XCCL_SOVERSION 1) # rises with every release

include(cmake/xccl_kernels.cmake)
include(cmake/options.cmake)
include(cmake/digests.cmake)
include(cmake/layers.cmake)

# A folder uses only the folders before it.
foreach(folder platform runtime transport ib bootstrap core proxy channels json collectives plan comm)
  add_subdirectory(src/${folder})
endforeach()
xccl_link_layers()

# Inside another project, these are built only if it uses them.
set(on_demand "")
if(NOT PROJECT_IS_TOP_LEVEL AND NOT XCCL_INSTALL)
  set(on_demand EXCLUDE_FROM_ALL)
endif()
add_subdirectory(src/nccl ${on_demand})
add_subdirectory(python_free_tools ${on_demand})

if(XCCL_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(XCCL_BUILD_BENCHMARKS AND NOT XCCL_SANITIZE)
  add_subdirectory(benchmarks)
endif()
if(XCCL_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()

if(XCCL_INSTALL)
  include(cmake/install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(cmake/packages.cmake)
  endif()
endif()
