find_package(Catch2 REQUIRED)
find_package(rapidcheck REQUIRED)

add_compile_options(-O1)

add_library(unit-test-support OBJECT ../support/unit_test.cpp ../support/property.cpp
            ../support/unit_test_main.cpp)
# RapidCheck and Catch2's implementation define names that would affect the other files.
set_target_properties(unit-test-support PROPERTIES UNITY_BUILD OFF)
# This file is all of Catch2, which is slow to optimize.
set_source_files_properties(../support/unit_test_main.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_link_libraries(unit-test-support PUBLIC rapidcheck runnel::stream)
if(Catch2_VERSION VERSION_LESS 3)
  target_link_libraries(unit-test-support PUBLIC Catch2::Catch2)
else()
  target_link_libraries(unit-test-support PUBLIC Catch2::Catch2WithMain)
endif()

add_executable(unit-tests)
target_link_libraries(unit-tests PRIVATE unit-test-support)

# The directories mirror the source tree. Each tests the library of its name, and can also be built
# alone, as unit-tests-NAME.
file(GLOB directories CONFIGURE_DEPENDS common/* tools/*)
foreach(directory IN LISTS directories)
  cmake_path(GET directory FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${directory}/*.cpp)
  if(NOT sources)
    continue()
  endif()
  add_library(test-objects-${name} OBJECT ${sources})
  target_link_libraries(test-objects-${name} PUBLIC unit-test-support runnel::${name})
  runnel_use_precompiled_headers(test-objects-${name})
  target_link_libraries(unit-tests PRIVATE test-objects-${name})
  add_executable(unit-tests-${name} EXCLUDE_FROM_ALL)
  target_link_libraries(unit-tests-${name} PRIVATE test-objects-${name} unit-test-support)
endforeach()
