pkg_check_modules(EVENT REQUIRED IMPORTED_TARGET libevent_core)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(NETLINK REQUIRED IMPORTED_TARGET libnl-3.0)
find_package(Threads REQUIRED)

add_library(irdordd_records STATIC records.c)
target_link_libraries(irdordd_records PUBLIC irdord_core)

add_library(irdordd_loop STATIC loop.c workers.c)
target_link_libraries(irdordd_loop PUBLIC irdord_core PkgConfig::EVENT Threads::Threads)

add_library(irdordd_objects OBJECT
    active.c adopt.c client.c cm.c cm_abi.c commands.c conn.c devices.c explain.c guesses.c
    history.c ledger.c listener.c log.c log_failure.c mailboxes.c main.c negotiate.c netwatch.c
    own_id.c passive.c qp_owner.c qp_probe.c queries.c recipe.c server.c service.c session.c
    settings.c status.c users.c
)
target_link_libraries(irdordd_objects PUBLIC irdordd_loop irdordd_records irdord_config irdord_ipc
    irdord_util PkgConfig::RDMACM PkgConfig::SYSTEMD PkgConfig::NETLINK)

add_executable(irdordd)
target_link_libraries(irdordd PRIVATE irdordd_objects)
install(TARGETS irdordd DESTINATION ${CMAKE_INSTALL_SBINDIR})
