#include "common/record/headers.hpp"

#include <utility>

namespace runnel {

void Headers::assign_headers(const Headers& other) {
  clear();
  for (const Header& header : other.get_entries()) add_header(header);
}

void Headers::materialize_lazy_headers() const {
  const size_t appended_count = count_;
  const std::span<const uint32_t> quotes = std::exchange(lazy_quotes_, {});
  for (size_t i = 0; i < quotes.size(); i += quotes_per_header)
    allocate_slot() = decode_lazy_header(&quotes[i]);
  if (appended_count > 0)
    std::rotate(slots_.data(), slots_.data() + appended_count, slots_.data() + count_);
}

void Headers::grow_slots() const { slots_.resize(2 * count_ + 8); }

}  // namespace runnel
