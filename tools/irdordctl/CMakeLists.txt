pkg_check_modules(CTL_JSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(CTL_OTHERS REQUIRED IMPORTED_TARGET smartcols libnl-3.0)

# These two are libraries so that tests can link them.
add_library(irdordctl_dump STATIC dump.c dump_records.c paste.c scan.c)
target_include_directories(irdordctl_dump INTERFACE ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(irdordctl_dump PUBLIC irdord_core PkgConfig::VERBS)

add_library(irdordctl_text STATIC output.c port.c)
target_include_directories(irdordctl_text INTERFACE ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(irdordctl_text PUBLIC irdord_core PkgConfig::CTL_JSON PkgConfig::VERBS)

add_executable(irdordctl
    args.c
    burst.c
    check.c
    connections.c
    describe.c
    devices.c
    endpoint.c
    explain.c
    filter.c
    history.c
    listeners.c
    listing.c
    main.c
    metrics.c
    netdev.c
    pattern.c
    ping.c
    plan.c
    query.c
    serve.c
    sheet.c
    snapshot.c
    status.c
)
target_link_libraries(irdordctl PRIVATE irdordctl_dump irdordctl_text irdord irdord_config
    irdord_ipc irdord_util PkgConfig::CTL_OTHERS)

# Finds the library under any prefix, with no ldconfig.
file(RELATIVE_PATH to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(irdordctl PROPERTIES INSTALL_RPATH "$ORIGIN/${to_library}")

install(TARGETS irdordctl)
install(FILES irdordctl.bash RENAME irdordctl
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
