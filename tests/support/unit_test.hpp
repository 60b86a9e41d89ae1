// Includes Catch2 2 or 3, and declares the helpers of all unit tests.
#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "common/record/record.hpp"

namespace runnel::test {

// Whether `action` throws an exception whose message contains `expected_text`. A failed assertion
// prints the message.
bool throws_error_containing(std::string_view expected_text, const std::function<void()>& action);

// Returns every field of `record` as one string, without using the serializer under test.
std::string describe_record(const Record& record);

// Runs `action` once for each instruction set that this CPU has.
void run_on_each_instruction_set(const std::function<void()>& action);

class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();
  const std::filesystem::path& get_path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace runnel::test
