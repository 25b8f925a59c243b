add_subdirectory(irdordctl)
