#include "common/base/environment.hpp"

#include <pwd.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <cstdlib>

#include "common/base/error.hpp"
#include "common/base/system_calls.hpp"

namespace runnel {

std::optional<std::string> get_environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

User get_current_user() {
  const uid_t id = ::geteuid();
  if (const passwd* entry = ::getpwuid(id)) return {entry->pw_name, entry->pw_dir};
  return {std::to_string(id), "/"};
}

std::string get_host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  if (::gethostname(name.data(), name.size()) != 0) throw_system_error("cannot get the host name");
  return name.data();
}

std::optional<std::string> find_system_ca_file() {
  if (auto path = get_environment_variable("SSL_CERT_FILE")) return path;
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt",  // Debian, Ubuntu and Arch
                           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // RHEL and Fedora
                           "/etc/ssl/ca-bundle.pem"}) {                          // SUSE
    if (::access(path, R_OK) == 0) return path;
  }
  return std::nullopt;
}

void raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

void fill_with_random_bytes(void* bytes, size_t size) {
  for (size_t filled_size = 0; filled_size < size;) {
    const ssize_t read_size =
        read_random_bytes(static_cast<char*>(bytes) + filled_size, size - filled_size);
    if (read_size < 0 && errno != EINTR) throw_system_error("cannot get random bytes");
    filled_size += std::max<ssize_t>(read_size, 0);
  }
}

uint64_t generate_random_number() {
  uint64_t bits = 0;
  fill_with_random_bytes(&bits, sizeof bits);
  return bits;
}

std::string generate_random_id() { return fmt::format("{:016x}", generate_random_number()); }

}  // namespace runnel
