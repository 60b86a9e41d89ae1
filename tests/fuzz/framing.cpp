#include <algorithm>

#include "common/base/text.hpp"
#include "tests/fuzz/fuzzer.hpp"
#include "tools/pp-listen/protocol/session.hpp"

namespace runnel::test {
namespace {

using namespace pp_listen;

// No framing consumes letters, so every letter of the input must be in the output.
std::string extract_letters(std::string_view bytes) {
  std::string letters;
  std::ranges::copy_if(bytes, std::back_inserter(letters), is_letter);
  return letters;
}

std::string collect_events(std::string_view bytes, const ListenOptions& options, size_t chunk_size,
                           bool evicts) {
  std::string events;
  log::set_level(log::Level::error);
  RecordBuilder builder(options, [&](const Record& record) {
    require_invariant(record.get_body().size() <= options.max_line, "no body exceeds max_line");
    events.append(record.get_body()).append(record.is_marked() ? "!" : "|");
  });
  SessionContext context{builder};
  Session session(context, {});
  for (size_t offset = 0; offset < bytes.size(); offset += chunk_size) {
    session.receive_bytes(bytes.substr(offset, chunk_size));
    require_invariant(context.pending_size <= options.max_line + 16, "pending_size is bounded");
    if (evicts && offset % 3 == 1) session.evict_pending_event();
  }
  session.finish_input();
  require_invariant(context.pending_size == 0, "pending_size is 0 after finish_input()");
  return events;
}

}  // namespace

void test_input(std::string_view input) {
  const ListenOptions options{.framing = static_cast<Framing>(take_choice(input, 4)),
                              .max_line = 1 + take_choice(input, 64)};
  const size_t chunk_size = 1 + take_choice(input, 16);
  // proxy.cpp fuzzes the inputs that start like a PROXY header or a TLS handshake.
  if (input.find_first_of("P\r\x16") == 0) return;
  const std::string unsplit_events = collect_events(input, options, input.size() + 1, false);
  require_invariant(extract_letters(unsplit_events) == extract_letters(input), "no text is lost");
  require_invariant(
      extract_letters(collect_events(input, options, chunk_size, true)) == extract_letters(input),
      "eviction loses no text");
  // Whether the first NUL is a terminator depends on the other bytes of the same read.
  if (options.framing == Framing::automatic && input.find('\0') != std::string_view::npos) return;
  require_invariant(collect_events(input, options, chunk_size, false) == unsplit_events,
                    "events do not depend on the chunk size");
}

}  // namespace runnel::test
