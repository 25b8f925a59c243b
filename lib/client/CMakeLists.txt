add_library(irdord_objects OBJECT
    accept.c conn.c connect.c context.c cq.c device.c dispatch.c error.c events.c explain.c link.c listen.c
    mail.c options.c own_id.c qp.c resume.c routes.c sizes.c wait.c warm.c
)
target_link_libraries(irdord_objects PUBLIC irdord_ipc irdord_util PkgConfig::RDMACM)

add_library(irdord SHARED)
add_library(irdord::irdord ALIAS irdord)
# An app moves its data with verbs, so it gets libibverbs too.
target_link_libraries(irdord PRIVATE irdord_objects
    INTERFACE $<BUILD_INTERFACE:PkgConfig::VERBS> $<INSTALL_INTERFACE:PkgConfig::IRDORD_VERBS>)
target_include_directories(irdord INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_options(irdord PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libirdord.map)
set_target_properties(irdord PROPERTIES VERSION 1.${PROJECT_VERSION_MINOR}.${PROJECT_VERSION_PATCH}
    SOVERSION 1 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libirdord.map)

install(TARGETS irdord EXPORT irdord)
install(FILES ${PROJECT_SOURCE_DIR}/include/irdord.h TYPE INCLUDE)
