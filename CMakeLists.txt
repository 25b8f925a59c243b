cmake_minimum_required(VERSION 3.21)
project(irdord VERSION 0.1.0 LANGUAGES C
    DESCRIPTION "Agree RDMA read depths (IRD and ORD) between unequal adapters")

option(IRDORD_TESTS "Build the tests and the benchmark" OFF)
option(IRDORD_WERROR "Treat warnings as errors" OFF)
set(IRDORD_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

include(GNUInstallDirs)
include(cmake/flags.cmake)
find_package(PkgConfig REQUIRED)
pkg_check_modules(VERBS REQUIRED IMPORTED_TARGET libibverbs)
pkg_check_modules(RDMACM REQUIRED IMPORTED_TARGET librdmacm)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)

add_subdirectory(lib)
add_subdirectory(daemon)
add_subdirectory(tools)
add_subdirectory(systemd)
add_subdirectory(docs/man)

if(IRDORD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
