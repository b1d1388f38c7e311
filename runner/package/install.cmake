# What `cmake --install` and CPack put where. Nothing installed names the prefix, so it can be moved.
include(CMakePackageConfigHelpers)
set(here ${CMAKE_CURRENT_LIST_DIR})
set(data_dir ${CMAKE_INSTALL_DATADIR}/ibtwin)
set(cmake_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ibtwin)

add_custom_command(OUTPUT ibtwin.1
  COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:ibtwin> -DOUTPUT=ibtwin.1 -P ${here}/manual.cmake
  DEPENDS ibtwin ${here}/manual.cmake ${here}/ibtwin.1.in VERBATIM)
add_custom_command(OUTPUT scenario.schema.json COMMAND ibtwin schema > scenario.schema.json
  DEPENDS ibtwin VERBATIM)
add_custom_target(products ALL DEPENDS ibtwin.1 scenario.schema.json)
add_dependencies(products ibtwin ibtwin_shared ibtwin_transport_shared)

set_target_properties(ibtwin ibtwin_shared ibtwin_actors PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ibtwin)
install(TARGETS ibtwin_actors DESTINATION ${module_dir})
if(TARGET ibtwin_preload)
  install(TARGETS ibtwin_preload DESTINATION ${module_dir})
endif()
install(TARGETS ibtwin_shared ibtwin_transport_shared EXPORT ibtwin
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ibtwin TYPE INCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/ibtwin.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

# These keep their places among each other, so that the links between pages hold.
install(DIRECTORY scenarios docs results DESTINATION ${data_dir}
  PATTERN "*.cmake" EXCLUDE PATTERN runs EXCLUDE)
install(FILES README.md LICENSE ${PROJECT_BINARY_DIR}/scenario.schema.json DESTINATION ${data_dir})
install(FILES tests/runner/api/example_rpc.c tests/hca/transport_api/example_two_qps.c
  DESTINATION ${data_dir}/examples)

file(READ LICENSE licence)
file(CONFIGURE OUTPUT copyright CONTENT [[
${licence}
That is the licence of the source, and of libibtwin-transport. The ibtwin command, libibtwin and its
module are linked with GSL, so they are distributed under the GNU General Public License, version 3.
Debian has its text in /usr/share/common-licenses/GPL-3.
]])
install(FILES ${PROJECT_BINARY_DIR}/copyright TYPE DOC)

install(EXPORT ibtwin NAMESPACE ibtwin:: FILE ibtwinConfig.cmake DESTINATION ${cmake_dir})
write_basic_package_version_file(ibtwinConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/ibtwinConfigVersion.cmake DESTINATION ${cmake_dir})

file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
function(install_pkg_config name description)
  configure_file(${here}/library.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
install_pkg_config(ibtwin "${PROJECT_DESCRIPTION}")
install_pkg_config(ibtwin-transport "InfiniBand's RC, UC and UD transport and wire format, without I/O")

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The ibtwin developers" CACHE STRING "The maintainer that the .deb names")
set(CPACK_PACKAGE_DESCRIPTION
  "Simulates fabrics, their RDMA traffic and verbs programs, packet by packet.
It has the command, the C library, the transport core as a library of its
own, their headers, the manual and the lessons.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# CPack could write this itself, but would warn that the module has no soname.
file(CONFIGURE OUTPUT shlibs CONTENT [[
libibtwin ${PROJECT_VERSION_MAJOR} ibtwin (>= ${PROJECT_VERSION})
libibtwin-transport ${PROJECT_VERSION_MAJOR} ibtwin (>= ${PROJECT_VERSION})
]])
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/shlibs)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
# Told of Makefiles, cpack would first build every test. It does not run the generator itself.
set(CPACK_CMAKE_GENERATOR Ninja)
include(CPack)
