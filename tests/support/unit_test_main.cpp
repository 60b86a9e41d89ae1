// Catch2 2 is a header that must be compiled once with its main(). Catch2 3 provides its own.
#if !__has_include(<catch2/catch_test_macros.hpp>)
#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>
#endif
