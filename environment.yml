# The compiler and libraries that build Runnel on any Linux; see man/runnel-deploy.7.md.
name: runnel
channels: [conda-forge, nodefaults]
dependencies:
  - cxx-compiler
  - cmake >=3.25
  - ninja
  - bzip2
  - cli11
  - fmt
  - isa-l
  - jemalloc
  - libabseil
  - libboost-devel
  - libcurl
  - libhiredis
  - libhwy
  - liblzma-devel
  - librdkafka >=2.11 # an older one cannot use every SASL mechanism with Kafka 4
  - openssl >=3
  - pcre2
  - pugixml
  - simdjson
  - xxhash
  - zstd
  - catch2
  - rapidcheck
