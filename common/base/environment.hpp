// The environment of the process: variables, user, host name, limits and randomness.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace runnel {

// An empty variable counts as unset.
std::optional<std::string> get_environment_variable(const char* name);

struct User {
  std::string name;
  std::string home;
};

// For a user with no passwd entry, as in some containers, the name is the numeric id.
User get_current_user();

std::string get_host_name();

// Returns $SSL_CERT_FILE, or else the distribution's file of trusted CA certificates. The libraries
// in the relocatable archive do not know where that is.
std::optional<std::string> find_system_ca_file();

// Raises the soft limit on open descriptors to the hard limit.
void raise_descriptor_limit();

void fill_with_random_bytes(void* bytes, size_t size);

// Returns 64 random bits from the kernel, which are unique across machines in practice.
uint64_t generate_random_number();
// Returns generate_random_number() as 16 hex digits.
std::string generate_random_id();

}  // namespace runnel
