# Parsing these takes a third of a build. .ci/lint disables this, and so finds a missing #include.
file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
add_library(precompiled-headers OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
target_link_libraries(precompiled-headers PRIVATE fmt::fmt Threads::Threads)
target_precompile_headers(precompiled-headers PRIVATE
  <fmt/format.h> <algorithm> <array> <atomic> <chrono> <condition_variable> <deque> <filesystem>
  <functional> <list> <map> <memory> <mutex> <optional> <ranges> <set> <span> <string> <thread>
  <unordered_map> <variant> <vector>)

function(runnel_use_precompiled_headers target)
  target_link_libraries(${target} PRIVATE Threads::Threads)
  target_precompile_headers(${target} REUSE_FROM precompiled-headers)
endfunction()

# runnel_add_library(NAME GLOB [EXCLUDE REGEX] [LIBRARY]...) defines runnel::NAME. Its sources match
# GLOB in any subdirectory, except those whose paths match REGEX.
function(runnel_add_library name glob)
  cmake_parse_arguments(PARSE_ARGV 2 option "" EXCLUDE "")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${glob})
  if(option_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${option_EXCLUDE})
  endif()
  if(sources)
    add_library(runnel-${name} STATIC ${sources})
    runnel_use_precompiled_headers(runnel-${name})
    set(scope PUBLIC)
  else()
    add_library(runnel-${name} INTERFACE)
    set(scope INTERFACE)
  endif()
  add_library(runnel::${name} ALIAS runnel-${name})
  target_include_directories(runnel-${name} ${scope} ${PROJECT_SOURCE_DIR})
  target_link_libraries(runnel-${name} ${scope} ${option_UNPARSED_ARGUMENTS})
endfunction()

# runnel_add_tool(NAME [LIBRARY]...) defines build/bin/NAME with its shell completions, and the
# library runnel::NAME for its unit tests.
function(runnel_add_tool name)
  runnel_add_library(${name} ${name}/*.cpp EXCLUDE "/main[.]cpp$" ${ARGN})
  add_executable(${name} ${name}/main.cpp)
  target_link_libraries(${name} PRIVATE runnel::${name})
  runnel_use_precompiled_headers(${name})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  install(TARGETS ${name})
  if(CMAKE_CROSSCOMPILING OR RUNNEL_SANITIZE)
    return()
  endif()
  add_custom_command(TARGET ${name} POST_BUILD
    COMMAND ${name} --completion bash > ${name}.bash
    COMMAND ${name} --completion zsh > _${name})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.bash RENAME ${name}
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/_${name} DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
endfunction()
