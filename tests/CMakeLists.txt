add_subdirectory(unit)
add_subdirectory(peers)
add_subdirectory(fuzz)
add_subdirectory(bench)
