# The prefix can be chosen as late as cmake --install, so the unit is written then.
install(CODE "
    set(CMAKE_INSTALL_FULL_SBINDIR ${CMAKE_INSTALL_SBINDIR})
    set(CMAKE_INSTALL_FULL_BINDIR ${CMAKE_INSTALL_BINDIR})
    cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_FULL_SBINDIR BASE_DIRECTORY \${CMAKE_INSTALL_PREFIX})
    cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_FULL_BINDIR BASE_DIRECTORY \${CMAKE_INSTALL_PREFIX})
    configure_file(${CMAKE_CURRENT_SOURCE_DIR}/irdord.service.in ${CMAKE_CURRENT_BINARY_DIR}/irdord.service @ONLY)
")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/irdord.service irdord-rundir.service
    DESTINATION lib/systemd/system)
