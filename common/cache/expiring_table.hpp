// A map from bytes to values, in bounded memory. It has two generations, and the older one is
// discarded whole. An entry is kept for at least `lifetime_millis` after its last use, unless newer
// entries take half of `max_size` before that.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "common/base/arena.hpp"
#include "common/base/checksum.hpp"
#include "common/base/environment.hpp"

namespace runnel {

template <class Value>
class ExpiringTable {
 public:
  ExpiringTable(int64_t lifetime_millis, uint64_t max_size)
      : lifetime_millis_(lifetime_millis), max_generation_size_(max_size / 2) {}

  // Creates the entry if it is absent. The result is valid until the next call.
  Value& get_value(std::string_view bytes, int64_t now_millis) {
    if (new_key_) current_.values.emplace(*std::exchange(new_key_, {}), std::move(new_value_));
    if (now_millis >= rotation_millis_ || current_size_ >= max_generation_size_)
      rotate_generations(now_millis);
    const Key key = make_key(bytes);
    if (const auto entry = current_.values.find(key); entry != current_.values.end())
      return entry->second;
    current_size_ += bytes.size() + entry_overhead;
    // The next call inserts the entry, when its slot is in the CPU's cache.
    current_.values.prefetch(key);
    new_key_ = {current_.keys.copy_bytes(bytes).data(), key.size, key.hash};
    const auto previous = previous_.values.find(key);
    return new_value_ = previous == previous_.values.end() ? Value() : std::move(previous->second);
  }

  // Returns null if the entry is absent. It does not count as a use.
  const Value* find_value(std::string_view bytes) const {
    const Key key = make_key(bytes);
    if (new_key_ == key) return &new_value_;
    for (const Generation* generation : {&current_, &previous_}) {
      if (const auto entry = generation->values.find(key); entry != generation->values.end())
        return &entry->second;
    }
    return nullptr;
  }

  // Counts memory that a value from get_value() has allocated.
  void add_value_size(size_t size) { current_size_ += size; }

  // Returns whether entries were discarded before their lifetime, since the last call.
  bool take_overflow() { return std::exchange(has_overflowed_, false); }

 private:
  // With the hash in the key, one computation serves both generations and every resize.
  struct Key {
    const char* data;
    uint32_t size;
    uint32_t hash;

    bool operator==(const Key& other) const {
      return hash == other.hash &&
             std::string_view(data, size) == std::string_view(other.data, other.size);
    }
  };

  struct KeyHash {
    // Abseil uses both the low and the high bits.
    size_t operator()(const Key& key) const { return key.hash * size_t{0x1'0000'0001}; }
  };

  struct Generation {
    absl::flat_hash_map<Key, Value, KeyHash> values;
    Arena keys;
  };

  // A table that has just grown has over two slots for each entry, and had one more while it grew.
  static constexpr size_t entry_overhead = 3 * (sizeof(Key) + sizeof(Value));

  Key make_key(std::string_view bytes) const {
    return {bytes.data(), static_cast<uint32_t>(bytes.size()),
            static_cast<uint32_t>(compute_checksum(bytes, seed_))};
  }

  void rotate_generations(int64_t now_millis) {
    has_overflowed_ |= now_millis < rotation_millis_ && !previous_.values.empty();
    std::swap(previous_, current_);
    current_.values.clear();
    current_.values.reserve(previous_.values.size());
    current_.keys.clear();
    current_size_ = 0;
    rotation_millis_ = now_millis + lifetime_millis_;
  }

  int64_t lifetime_millis_;
  uint64_t max_generation_size_;
  uint64_t seed_ = generate_random_number();  // so that a sender cannot force collisions
  Generation current_;
  Generation previous_;
  std::optional<Key> new_key_;
  Value new_value_{};
  uint64_t current_size_ = 0;
  int64_t rotation_millis_ = 0;
  bool has_overflowed_ = false;
};

}  // namespace runnel
