#include "common/net/tls_memory.hpp"

#include <malloc.h>
#include <openssl/crypto.h>

#include <cstdlib>

namespace runnel {
namespace {

thread_local int64_t tls_allocated_size = 0;

int64_t get_block_size(void* block) { return static_cast<int64_t>(::malloc_usable_size(block)); }

void* allocate_block(size_t size, const char* /*file*/, int /*line*/) {
  void* const block = std::malloc(size);
  tls_allocated_size += get_block_size(block);
  return block;
}

void free_block(void* block, const char* /*file*/, int /*line*/) {
  tls_allocated_size -= get_block_size(block);
  std::free(block);
}

void* reallocate_block(void* block, size_t size, const char* file, int line) {
  if (size == 0) {
    free_block(block, file, line);
    return nullptr;
  }
  const int64_t old_size = get_block_size(block);
  void* const new_block = std::realloc(block, size);
  if (new_block != nullptr) tls_allocated_size += get_block_size(new_block) - old_size;
  return new_block;
}

const bool is_allocator_installed =
    ::CRYPTO_set_mem_functions(allocate_block, reallocate_block, free_block) == 1;

}  // namespace

bool is_tls_memory_measured() { return is_allocator_installed; }
int64_t get_tls_allocated_size() { return tls_allocated_size; }

}  // namespace runnel
