# What `cmake --install` adds to the tools and their manual, and the .deb that `cpack` makes.
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DOCDIR} USE_SOURCE_PERMISSIONS
        PATTERN quickstart.sh EXCLUDE)
install(DIRECTORY examples/systemd/ DESTINATION lib/systemd/system)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Runnel project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "filters that collect, ship and file log events")
set(CPACK_PACKAGE_DESCRIPTION
    "Runnel does the work of an Apache Flume agent as a shell pipeline. It learns
who really sent each event, ships events through Kafka, and files them in HDFS
by the time they happened.")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/DebianLayout.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS tzdata)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "jq, libsasl2-modules-gssapi-mit")
include(CPack)
