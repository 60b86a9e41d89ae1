// Measures the memory that OpenSSL allocates. OpenSSL has no call that returns the size of a
// connection, and a client chooses it: four bytes can announce a handshake message of 128K, for
// which OpenSSL allocates a buffer at once.
#pragma once

#include <cstdint>

namespace runnel {

// Returns false if OpenSSL allocated before this program started, and so refused its allocator.
bool is_tls_memory_measured();

// Returns the bytes that OpenSSL has allocated on this thread, minus those that it has freed on it.
int64_t get_tls_allocated_size();

}  // namespace runnel
