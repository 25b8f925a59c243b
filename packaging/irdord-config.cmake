# Defines irdord::irdord, which brings libibverbs with it.
include(CMakeFindDependencyMacro)
find_dependency(PkgConfig)
pkg_check_modules(IRDORD_VERBS QUIET IMPORTED_TARGET libibverbs)
if(NOT IRDORD_VERBS_FOUND)
    set(irdord_FOUND FALSE)
    set(irdord_NOT_FOUND_MESSAGE "irdord needs the development files of libibverbs")
    return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/irdord-targets.cmake)
