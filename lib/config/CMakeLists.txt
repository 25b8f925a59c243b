pkg_check_modules(LIBCONFIG REQUIRED IMPORTED_TARGET libconfig)

add_library(irdord_config STATIC
    accounts.c
    config.c
    diagnostics.c
    keys.c
    names.c
    precheck.c
    print.c
    reader.c
    subnet.c
    token.c
)
target_link_libraries(irdord_config PUBLIC irdord_core PRIVATE PkgConfig::LIBCONFIG)
