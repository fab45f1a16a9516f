# What `cmake --install` lays down. No installed file names the prefix, so the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/xccl)
set(generated ${PROJECT_BINARY_DIR}/package)

# Sets `out` to the path from one installed folder to another, each given as GNUInstallDirs does.
function(xccl_installed_path out from to)
  cmake_path(ABSOLUTE_PATH from BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/" NORMALIZE)
  cmake_path(ABSOLUTE_PATH to BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/" NORMALIZE)
  cmake_path(RELATIVE_PATH to BASE_DIRECTORY "${from}" OUTPUT_VARIABLE path)
  set(${out} "${path}" PARENT_SCOPE)
endfunction()

xccl_installed_path(command_to_libraries "${CMAKE_INSTALL_BINDIR}" "${CMAKE_INSTALL_LIBDIR}")
set_property(TARGET xccl_command APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${command_to_libraries}")

install(TARGETS xccl xccl_static xccl_command EXPORT xccl)
install(TARGETS xccl_headers EXPORT xccl INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS xccl_nccl EXPORT xccl INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/xccl/nccl)
# The loader never searches this folder unasked, so a real NCCL is not shadowed.
install(TARGETS xccl_as_nccl LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/xccl/nccl)
install(DIRECTORY include/xccl device_headers/xccl ${PROJECT_BINARY_DIR}/generated/xccl
  TYPE INCLUDE FILES_MATCHING PATTERN *.h)
install(FILES LICENSE TYPE DOC RENAME copyright)

set(built_parts "")
foreach(part CUDA IB JSON NUMA)
  if(XCCL_HAVE_${part})
    string(TOLOWER ${part} part)
    list(APPEND built_parts ${part})
  endif()
endforeach()
configure_file(cmake/xccl-config.cmake.in ${generated}/xccl-config.cmake @ONLY)
write_basic_package_version_file(${generated}/xccl-config-version.cmake
  COMPATIBILITY SameMajorVersion)
install(EXPORT xccl NAMESPACE xccl:: FILE xccl-targets.cmake DESTINATION ${package_folder})
install(FILES ${generated}/xccl-config.cmake ${generated}/xccl-config-version.cmake
  cmake/xccl_kernels.cmake cmake/xccl_embed.cmake DESTINATION ${package_folder})

xccl_installed_path(pc_to_headers "${CMAKE_INSTALL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_INCLUDEDIR}")
foreach(name xccl xccl-nccl)
  configure_file(cmake/${name}.pc.in ${generated}/${name}.pc @ONLY)
  install(FILES ${generated}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
