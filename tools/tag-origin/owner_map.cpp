#include "tools/tag-origin/owner_map.hpp"

#include <endian.h>

#include <algorithm>
#include <tuple>

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/record/record.hpp"

namespace runnel::tag_origin {

KeyColumn OwnerMap::get_key_column() {
  return {"cidr", [](std::string_view cell) { return Network::parse_cidr(cell).has_value(); }};
}

OwnerMap::OwnerMap(const Table& table) {
  // These headers are set before the lookup and never replaced, so such a column would have no
  // effect.
  for (const std::string_view reserved : {header::origin, header::timestamp, header::remote_address,
                                          header::remote_port, header::proxy_address}) {
    if (table.find_column(reserved) < table.columns.size()) {
      throw FatalError("{}: column '{}' has the name of a reserved header; rename that column",
                       table.name, reserved);
    }
  }
  std::vector<std::string_view> columns(table.columns.size());
  std::ranges::transform(table.columns, columns.begin(),
                         [this](const std::string& name) { return arena_.copy_bytes(name); });
  tags_.reserve(table.row_count);
  table.visit_rows([&](const Table::Row& row) { add_row(table, row, columns); });
  build_index(v4_, table.name);
  build_index(v6_, table.name);
}

OwnerMap::AddressKey OwnerMap::to_address_key(const Address& address) {
  std::array<uint64_t, 2> halves{};
  std::memcpy(halves.data(), address.get_bytes().data(), sizeof halves);
  return {be64toh(halves[0]), be64toh(halves[1])};
}

void OwnerMap::add_row(const Table& table, const Table::Row& table_row,
                       std::span<const std::string_view> columns) {
  Row row{.line = static_cast<uint32_t>(table_row.line),
          .first_tag_index = static_cast<uint32_t>(tags_.size())};
  std::optional<Network> network;
  for (size_t i = 0; i < table_row.cells.size(); ++i) {
    const std::string_view cell = table_row.get_cell(i);
    if (i == table.key_index) {
      network = Network::parse_cidr(cell);
      if (!network) {
        throw FatalError("{} line {}: '{}' is not an address or a CIDR network like 10.1.0.0/16",
                         table.name, row.line, cell);
      }
    } else if (columns[i] != header::port) {
      if (!cell.empty()) tags_.emplace_back(columns[i], arena_.copy_bytes(cell));
    } else if (!cell.empty() && cell != "*" && cell != "NA") {  // R writes NA for an empty cell
      // Some tools export an integer column that has empty cells as decimals, like "514.0".
      row.port =
          parse_integer<uint16_t>(cell.ends_with(".0") ? cell.substr(0, cell.size() - 2) : cell)
              .value_or(any_port);
      if (row.port == any_port) {
        throw FatalError(
            "{} line {}: '{}' is not a port; use 1 to 65535, or an empty cell for any port",
            table.name, row.line, cell);
      }
    }
  }
  const auto make_host_mask = [](unsigned prefix_length) {
    return prefix_length >= 64 ? 0 : UINT64_MAX >> prefix_length;
  };
  row.tag_count = static_cast<uint16_t>(tags_.size() - row.first_tag_index);
  row.first_address = to_address_key(network->base);
  row.last_address = {
      row.first_address.first | make_host_mask(network->prefix_length),
      row.first_address.second | make_host_mask(std::max(network->prefix_length, 64U) - 64)};
  std::vector<Row>& rows = (network->base.is_v4() ? v4_ : v6_).rows;
  rows.reserve(table.row_count);  // growing would copy the rows, and double the peak memory
  rows.push_back(row);
}

// Sorts and links the rows. A network precedes the networks that it contains, and its row for any
// port precedes its other rows.
void OwnerMap::build_index(Family& family, const std::string& table_name) {
  std::vector<Row>& rows = family.rows;
  std::ranges::sort(rows, [](const Row& a, const Row& b) {
    return std::tie(a.first_address, b.last_address, a.port, a.line) <
           std::tie(b.first_address, a.last_address, b.port, b.line);
  });
  family.first_addresses.reserve(rows.size());
  for (uint32_t i = 0; i < rows.size(); ++i) {
    Row& row = rows[i];
    family.first_addresses.push_back(row.first_address);
    row.network_start_index = i;
    if (i == 0) continue;
    const Row& previous = rows[i - 1];
    if (previous.first_address != row.first_address || previous.last_address != row.last_address) {
      row.parent_index = i - 1;
      while (row.parent_index != no_index && rows[row.parent_index].last_address < row.last_address)
        row.parent_index = rows[row.parent_index].parent_index;
      continue;
    }
    row.network_start_index = previous.network_start_index;
    row.parent_index = previous.parent_index;
    if (previous.port == row.port && !std::ranges::equal(get_tags(previous), get_tags(row))) {
      throw FatalError(
          "{} lines {} and {} have different values for the same network and port; remove one",
          table_name, previous.line, row.line);
    }
  }
}

std::span<const OwnerMap::Tag> OwnerMap::find_tags(const Address& address, uint16_t port) const {
  const Family& family = address.is_v4() ? v4_ : v6_;
  const AddressKey key = to_address_key(address);
  const auto upper_index =
      std::ranges::upper_bound(family.first_addresses, key) - family.first_addresses.begin();
  for (auto i = static_cast<uint32_t>(upper_index - 1); i != no_index;
       i = family.rows[i].parent_index) {
    const Row& row = family.rows[i];
    if (row.last_address < key) continue;
    const std::span network_rows(&family.rows[row.network_start_index], &row + 1);
    const auto found = std::ranges::lower_bound(network_rows, port, {}, &Row::port);
    if (found != network_rows.end() && found->port == port) return get_tags(*found);
    if (network_rows.front().port == any_port) return get_tags(network_rows.front());
  }
  return {};
}

}  // namespace runnel::tag_origin
