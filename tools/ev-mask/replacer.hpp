// Computes the text that replaces a value: stars, or a keyed hash. Neither shows the value's
// length, and neither needs escaping in JSON or a URL.
#pragma once

#include <openssl/evp.h>

#include <array>
#include <optional>
#include <string>

#include "common/base/unique_handle.hpp"
#include "tools/ev-mask/detectors.hpp"

namespace runnel::ev_mask {

class Replacer {
 public:
  // Throws FatalError if the key file is unreadable, or its key is too short.
  explicit Replacer(const std::optional<std::string>& key_path);

  // The result is valid until the next call.
  std::string_view compute_replacement(const Match& match) {
    return hmac_ ? compute_hash(match) : "****";
  }

 private:
  std::string_view compute_hash(const Match& match);

  UniqueHandle<EVP_MAC_CTX, ::EVP_MAC_CTX_free> hmac_;
  std::array<char, 32> hash_{};  // the first half of an HMAC-SHA256, in hex
};

}  // namespace runnel::ev_mask
