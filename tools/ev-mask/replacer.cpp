#include "tools/ev-mask/replacer.hpp"

#include <openssl/core_names.h>

#include "common/base/error.hpp"
#include "common/base/secret_file.hpp"

namespace runnel::ev_mask {
namespace {

// With a short key, anyone could try all phone numbers.
constexpr size_t min_key_size = 16;

const unsigned char* get_unsigned_bytes(const std::string& text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

}  // namespace

Replacer::Replacer(const std::optional<std::string>& key_path) {
  if (!key_path) return;
  const std::string key = read_secret_file(*key_path);
  if (key.size() < min_key_size) {
    throw FatalError(
        "--hmac-key-file: the key in {} has fewer than {} bytes; create one with openssl rand -hex "
        "32",
        *key_path, min_key_size);
  }
  const UniqueHandle<EVP_MAC, ::EVP_MAC_free> algorithm(::EVP_MAC_fetch(nullptr, "HMAC", nullptr));
  std::string digest_name = "SHA256";
  const std::array parameters{
      ::OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest_name.data(), 0),
      ::OSSL_PARAM_construct_end()};
  if (algorithm) hmac_.reset(::EVP_MAC_CTX_new(algorithm.get()));
  if (!hmac_ ||
      ::EVP_MAC_init(hmac_.get(), get_unsigned_bytes(key), key.size(), parameters.data()) != 1)
    throw FatalError("--hmac-key-file: OpenSSL does not provide HMAC-SHA256");
}

std::string_view Replacer::compute_hash(const Match& match) {
  const std::string value = normalize_match(match);
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  size_t size = 0;
  if (::EVP_MAC_init(hmac_.get(), nullptr, 0, nullptr) != 1 ||
      ::EVP_MAC_update(hmac_.get(), get_unsigned_bytes(value), value.size()) != 1 ||
      ::EVP_MAC_final(hmac_.get(), digest.data(), &size, digest.size()) != 1)
    throw FatalError("OpenSSL cannot compute an HMAC-SHA256");
  for (size_t index = 0; index < hash_.size(); ++index)
    hash_[index] = "0123456789abcdef"[digest[index / 2] >> (index % 2 == 0 ? 4 : 0) & 15];
  return {hash_.data(), hash_.size()};
}

}  // namespace runnel::ev_mask
