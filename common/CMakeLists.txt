# A library uses only the libraries above it, so there are no cycles.
runnel_add_library(base base/*.cpp fmt::fmt simdjson::simdjson system::xxhash)
runnel_add_library(log log/*.cpp runnel::base)
runnel_add_library(metrics metrics/*.cpp runnel::log)
runnel_add_library(process process/*.cpp runnel::metrics Threads::Threads)
runnel_add_library(control control/*.cpp runnel::process)
runnel_add_library(display display/*.cpp runnel::base)
runnel_add_library(cli cli/*.cpp runnel::control CLI11::CLI11)
runnel_add_library(json json/*.cpp runnel::base hwy::hwy)
runnel_add_library(record record/*.cpp runnel::json absl::strings)
runnel_add_library(delivery delivery/*.cpp runnel::record runnel::process)
runnel_add_library(decompression decompression/*.cpp runnel::base system::isal system::zstd
                   system::bz2 system::lzma)
runnel_add_library(stream stream/*.cpp runnel::delivery runnel::cli runnel::decompression)
runnel_add_library(relay relay/*.cpp runnel::stream)
runnel_add_library(time time/*.cpp runnel::cli absl::time)
# TLS and HTTP are separate libraries, so that only the tools that use them link OpenSSL or libcurl.
runnel_add_library(net net/*.cpp EXCLUDE "^net/(http|tls)" runnel::stream Boost::headers)
runnel_add_library(tls net/tls*.cpp runnel::net OpenSSL::SSL)
runnel_add_library(http net/http*.cpp runnel::process CURL::libcurl)
runnel_add_library(template template/*.cpp runnel::record runnel::time runnel::net)
runnel_add_library(csv csv/*.cpp runnel::process)
runnel_add_library(regex regex/*.cpp runnel::base system::pcre2-8 rt)
runnel_add_library(selection selection/*.cpp runnel::stream runnel::regex)
runnel_add_library(cache cache/*.cpp runnel::base absl::flat_hash_map)
runnel_add_library(aggregation aggregation/*.cpp runnel::stream runnel::csv absl::node_hash_map)
runnel_add_library(properties properties/*.cpp runnel::base)
runnel_add_library(kafka kafka/*.cpp runnel::cli runnel::properties system::rdkafka)
runnel_add_library(format format/*.cpp runnel::json system::isal system::zstd)
runnel_add_library(storage storage/*.cpp runnel::http runnel::format pugixml::pugixml
                   absl::strings)

set_source_files_properties(cli/command.cpp PROPERTIES
  COMPILE_DEFINITIONS RUNNEL_VERSION="${PROJECT_VERSION}")
# Highway includes this file again for each instruction set.
set_source_files_properties(json/strings.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# A separate object file, so that a tool that only reads Avro schemas does not link the codecs.
set_source_files_properties(format/compression/codec.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# librdkafka frees on one thread what it allocated on another, which glibc's malloc does slowly.
if(NOT RUNNEL_SANITIZE)
  target_link_libraries(runnel-kafka PUBLIC system::jemalloc)
endif()
