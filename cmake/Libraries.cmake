# Every library comes from the system. cmake/packages.sh installs them on Debian.
find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(Boost 1.74 REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(pugixml REQUIRED)
find_package(simdjson REQUIRED)

# Defines system::NAME for a library that ships no CMake package.
function(runnel_find_library name header)
  find_path(${name}_INCLUDE_DIR ${header} REQUIRED)
  find_library(${name}_LIBRARY ${name} REQUIRED)
  add_library(system::${name} UNKNOWN IMPORTED)
  set_target_properties(system::${name} PROPERTIES
    IMPORTED_LOCATION ${${name}_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE_DIR})
endfunction()

runnel_find_library(bz2 bzlib.h)
runnel_find_library(hiredis hiredis/hiredis.h)
runnel_find_library(isal isa-l/igzip_lib.h)
runnel_find_library(jemalloc jemalloc/jemalloc.h)
runnel_find_library(lzma lzma.h)
runnel_find_library(pcre2-8 pcre2.h)
runnel_find_library(rdkafka librdkafka/rdkafka.h)
runnel_find_library(xxhash xxhash.h)
runnel_find_library(zstd zstd.h)
