// Finds the row of the --map file that matches a sender.
//
// The longest prefix wins. For equal prefixes, a row with the sender's port takes precedence over a
// row for any port. Rows are sorted, and each links to the nearest network that contains it. So a
// lookup is one binary search and a short walk up those links, for any number of prefix lengths.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/arena.hpp"
#include "common/csv/table.hpp"
#include "common/net/address.hpp"

namespace runnel::tag_origin {

class OwnerMap {
 public:
  // A column name and its non-empty cell.
  using Tag = std::pair<std::string_view, std::string_view>;

  static constexpr uint16_t any_port = 0;

  static KeyColumn get_key_column();

  // Throws a FatalError that names the line of an invalid row.
  explicit OwnerMap(const Table& table);

  std::span<const Tag> find_tags(const Address& address, uint16_t port) const;
  size_t size() const { return v4_.rows.size() + v6_.rows.size(); }

 private:
  using AddressKey = std::pair<uint64_t, uint64_t>;  // sorts in address order
  static constexpr uint32_t no_index = UINT32_MAX;

  struct Row {
    AddressKey first_address;
    AddressKey last_address;
    uint32_t line;
    uint32_t first_tag_index;
    uint16_t tag_count;
    uint16_t port = any_port;
    uint32_t network_start_index = 0;  // the first row of the same network
    uint32_t parent_index = no_index;  // the last row of the nearest enclosing network
  };

  // The rows of IPv4 or of IPv6. No network contains addresses of both.
  struct Family {
    std::vector<Row> rows;
    std::vector<AddressKey> first_addresses;  // of `rows`, contiguous for the binary search
  };

  static AddressKey to_address_key(const Address& address);
  void add_row(const Table& table, const Table::Row& table_row,
               std::span<const std::string_view> columns);
  void build_index(Family& family, const std::string& table_name);
  std::span<const Tag> get_tags(const Row& row) const {
    return {tags_.data() + row.first_tag_index, row.tag_count};
  }

  Arena arena_;
  std::vector<Tag> tags_;
  Family v4_;
  Family v6_;
};

}  // namespace runnel::tag_origin
