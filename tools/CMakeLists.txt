add_subdirectory(irdordctl)
add_subdirectory(irdord-run)
