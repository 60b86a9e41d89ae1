// Host name lookups. They can block for seconds, so call them at startup or on a worker thread.
#pragma once

#include <string>
#include <vector>

#include "common/net/address.hpp"

namespace runnel {

struct ResolvedHost {
  std::string canonical_name;
  std::vector<Address> addresses;  // at least one; IPv4 first, in the same order as Java
};

// Throws FatalError if `host` has no address.
ResolvedHost resolve_host(const std::string& host);

// Returns the reverse DNS name of `address`, or "" if it has none. The owner of an address controls
// its PTR record, so the name is returned only if it resolves back to `address`.
std::string find_verified_host_name(const Address& address);

}  // namespace runnel
