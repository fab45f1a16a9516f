# What `cpack` makes of a build: a .tar.gz, and a .deb where there is dpkg.
set(CPACK_GENERATOR TGZ)
find_program(XCCL_DPKG dpkg)
if(XCCL_DPKG)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_FILE_NAME xccl-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The xccl authors")
set(CPACK_PACKAGE_DESCRIPTION "Libraries, host and device headers, the xccl command,
and a library that stands in for NCCL.")
set(CPACK_STRIP_FILES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The library opens these at run time, and works without them.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libibverbs1, ibverbs-providers, libjansson4, libnuma1")

set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\\\.git/" "${PROJECT_SOURCE_DIR}/build[^/]*/")
include(CPack)
