# NAME.SECTION.md becomes build/man/manSECTION/NAME.SECTION, which `man` finds from build/bin.
find_program(LOWDOWN lowdown)
if(NOT LOWDOWN)
  message(WARNING "lowdown is missing, so there will be no man pages; read man/*.md instead")
  return()
endif()
file(GLOB pages CONFIGURE_DEPENDS *.md)
foreach(source IN LISTS pages)
  cmake_path(GET source STEM LAST_ONLY page)
  cmake_path(GET source STEM title)
  string(REGEX MATCH "[0-9]$" section ${page})
  set(output_directory ${PROJECT_BINARY_DIR}/man/man${section})
  file(MAKE_DIRECTORY ${output_directory})
  add_custom_command(OUTPUT ${output_directory}/${page} DEPENDS ${source}
    COMMAND ${LOWDOWN} -s -Tman --out-no-smarty --parse-no-super -M title=${title}
            -M section=${section} -M "source=Runnel ${PROJECT_VERSION}" -o ${output_directory}/${page} ${source}
    VERBATIM)
  list(APPEND built ${output_directory}/${page})
  install(FILES ${output_directory}/${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()
add_custom_target(man ALL DEPENDS ${built})
