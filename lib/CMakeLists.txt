add_subdirectory(core)
add_subdirectory(util)
add_subdirectory(config)
add_subdirectory(ipc)
