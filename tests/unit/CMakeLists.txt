pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# unit_test(NAME LIBRARY...) builds and registers test_NAME.c
function(unit_test name)
    add_executable(test_${name} test_${name}.c)
    target_link_libraries(test_${name} PRIVATE PkgConfig::CMOCKA ${ARGN})
    add_test(NAME ${name} COMMAND test_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

