# cmake --install, the .deb (cpack) and the wheel (scikit-build-core, which sets SKBUILD).

if(SKBUILD)
  set(CMAKE_INSTALL_BINDIR ${SKBUILD_SCRIPTS_DIR})
  set(CMAKE_INSTALL_DATAROOTDIR ${SKBUILD_DATA_DIR}/share)
endif()
include(GNUInstallDirs)
set(staging ${PROJECT_BINARY_DIR}/packaging)

install(TARGETS pybpfprof RUNTIME DESTINATION ${CMAKE_INSTALL_BINDIR} COMPONENT program)

# The program describes itself, so it must be able to run here.
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(
    OUTPUT ${staging}/pybpfprof.1.gz ${staging}/pybpfprof ${staging}/_pybpfprof
    COMMAND pybpfprof generate man > ${staging}/pybpfprof.1
    COMMAND gzip -9nf ${staging}/pybpfprof.1
    COMMAND pybpfprof generate bash > ${staging}/pybpfprof
    COMMAND pybpfprof generate zsh > ${staging}/_pybpfprof
    DEPENDS pybpfprof)
  add_custom_target(reference ALL DEPENDS ${staging}/pybpfprof.1.gz)
  install(FILES ${staging}/pybpfprof.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT program)
  install(FILES ${staging}/pybpfprof DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT program)
  # Debian's zsh looks in site-functions only below /usr/local.
  install(FILES ${staging}/_pybpfprof DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions COMPONENT local)
  install(FILES ${staging}/_pybpfprof DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions
          COMPONENT debian EXCLUDE_FROM_ALL)
endif()

# The notices are those of the very packages that were linked.
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright COMPONENT program)
install(FILES packaging/NOTICES.md DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT program)
set(notices ${CMAKE_INSTALL_DOCDIR}/notices)
foreach(package ${library_packages} libgcc-s1)
  # Boost's is two megabytes, and its licence asks for no notice with a binary.
  if(EXISTS /usr/share/doc/${package}/copyright AND NOT package STREQUAL "libboost-dev")
    file(REAL_PATH /usr/share/doc/${package}/copyright notice)
    install(FILES ${notice} DESTINATION ${notices} RENAME ${package} COMPONENT program)
  endif()
endforeach()
foreach(licence Apache-2.0 GPL-3 LGPL-2.1 LGPL-3)
  install(FILES /usr/share/common-licenses/${licence} DESTINATION ${notices} COMPONENT program OPTIONAL)
endforeach()
find_program(DPKG_QUERY dpkg-query)
if(DPKG_QUERY)
  execute_process(COMMAND ${DPKG_QUERY} --show ${library_packages} OUTPUT_VARIABLE versions ERROR_QUIET)
  file(WRITE ${staging}/versions.txt "${versions}")
  install(FILES ${staging}/versions.txt DESTINATION ${notices} COMPONENT program)
endif()

# Only the .deb sets up the service, and leaves it off.
install(FILES packaging/pybpfprof-agent.service DESTINATION lib/systemd/system COMPONENT debian EXCLUDE_FROM_ALL)
install(FILES packaging/agent.toml DESTINATION /etc/pybpfprof COMPONENT debian EXCLUDE_FROM_ALL)
install(FILES packaging/pybpfprof-agent.service packaging/agent.toml DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples
        COMPONENT local)

file(WRITE ${staging}/conffiles "/etc/pybpfprof/agent.toml\n")
set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL program debian)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The pybpfprof authors <root@localhost>" CACHE STRING "The Maintainer field of the .deb")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "sampling profiler for Python that never stops its target")
set(CPACK_PACKAGE_DESCRIPTION "It samples one program or a whole machine from eBPF, and can push
profiles to Pyroscope and OpenTelemetry without end.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE gzip)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${staging}/conffiles ${PROJECT_SOURCE_DIR}/packaging/debian/postinst
                                       ${PROJECT_SOURCE_DIR}/packaging/debian/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
if(NOT PYBPFPROF_STATIC)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
include(CPack)
