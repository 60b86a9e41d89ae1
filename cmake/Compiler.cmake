# No -march anywhere: vector code is chosen at run time, so the binaries run on any CPU.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

# Most of the time of a build, and of clang-tidy, is spent on the same system headers. So each
# library is one translation unit, and internal names must differ between its files.
option(CMAKE_UNITY_BUILD "Compile each library as one file" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion
                    -Wno-missing-field-initializers -fstack-protector-strong)
# A string_view is two words that are stored separately. This pass would read both with one vector
# load, which stalls store forwarding.
add_compile_options(-fno-tree-slp-vectorize)
add_link_options(LINKER:--as-needed)
if(RUNNEL_WERROR)
  add_compile_options(-Werror)
endif()
if(RUNNEL_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=address,undefined)
endif()
if(RUNNEL_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
