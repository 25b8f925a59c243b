# An app of someone else's. test_packaging.py copies it out of the checkout, with examples/client.c.
cmake_minimum_required(VERSION 3.21)
project(consumer C)

if(IRDORD_URL)
    include(FetchContent)
    FetchContent_Declare(irdord GIT_REPOSITORY ${IRDORD_URL} GIT_TAG main)
    FetchContent_MakeAvailable(irdord)
else()
    find_package(irdord 0.1 REQUIRED)
endif()

add_executable(client client.c)
target_link_libraries(client PRIVATE irdord::irdord)
