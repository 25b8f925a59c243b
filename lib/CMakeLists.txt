add_subdirectory(core)
add_subdirectory(util)
add_subdirectory(ipc)
