cmake_minimum_required(VERSION 3.25)
project(runnel VERSION 0.1.0 LANGUAGES CXX)

option(RUNNEL_TESTS "Build the unit tests" OFF)
option(RUNNEL_WERROR "Treat compiler warnings as errors" OFF)
option(RUNNEL_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(RUNNEL_FUZZ "Build the fuzzers; needs Clang, RUNNEL_TESTS and RUNNEL_SANITIZE" OFF)

include(cmake/Compiler.cmake)
include(cmake/Libraries.cmake)
include(cmake/Targets.cmake)

add_subdirectory(common)
add_subdirectory(tools)
add_subdirectory(man)
if(RUNNEL_TESTS)
  add_subdirectory(tests/unit)
  add_subdirectory(tests/fuzz)
endif()
