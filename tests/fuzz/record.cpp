#include <sys/mman.h>

#include <algorithm>

#include "common/record/compact_parser.hpp"
#include "common/stream/record_reader.hpp"
#include "tests/fuzz/fuzzer.hpp"

namespace runnel::test {
namespace {

bool is_same_record(const Record& a, const Record& b) {
  const auto is_same_header = [](const Header& x, const Header& y) {
    return x.name == y.name && x.value == y.value;
  };
  // The lookups run first, because listing the headers of `a` changes how `a` is searched.
  const auto has_same_lookup_result = [&](const Header& expected_header) {
    return a.find_header(expected_header.name) == b.find_header(expected_header.name);
  };
  return std::ranges::all_of(b.get_headers(), has_same_lookup_result) &&
         std::ranges::equal(a.get_headers(), b.get_headers(), is_same_header) &&
         a.get_body() == b.get_body() && a.is_tombstone() == b.is_tombstone() &&
         a.get_error() == b.get_error() && a.get_cursor() == b.get_cursor();
}

// If CompactParser accepts `line`, GeneralParser (simdjson) must produce the same record.
void compare_parsers(std::string_view line, const Record* expected) {
  static GeneralParser general_parser;
  Record compact_record;
  Record general_record;
  const bool is_record = general_parser.parse_record(line, general_record).empty();
  if (CompactParser::parse_record(line, compact_record))
    require_invariant(is_record && is_same_record(compact_record, general_record),
                      "both parsers agree");
  if (expected != nullptr)
    require_invariant(is_record && is_same_record(*expected, general_record),
                      "a serialized record parses to the same record");
}

}  // namespace

void test_input(std::string_view input) {
  const bool plain_lines = take_choice(input, 8) == 0;
  compare_parsers(input, nullptr);

  const File file(::memfd_create("input", 0), "the input");
  file.write_bytes(input);
  StageContext context;
  ReaderOptions options;
  options.plain_lines = plain_lines;
  options.files = {fmt::format("/proc/self/fd/{}", file.get_descriptor())};
  RecordReader reader(context, options);
  try {
    while (reader.read_block({})) {
      while (const Record* record = reader.read_next_record()) {
        Buffer line;
        record->write_json(line);
        require_invariant(line.get_view().find('\n') == line.size() - 1, "a record is one line");
        compare_parsers(line.get_view().substr(0, line.size() - 1), record);
      }
    }
  } catch (const Error& error) {
    const std::string_view message = error.what();
    require_invariant(message.starts_with("line ") || message.starts_with("cannot read "),
                      "an input error names the line, or the input whose format is unreadable");
  }
}

}  // namespace runnel::test
