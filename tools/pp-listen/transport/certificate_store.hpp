// The TlsContext of the tls: ports. It warns while a certificate of --cert is outside its validity
// period, since clients then abort their handshakes.
#pragma once

#include "tools/pp-listen/transport/sockets.hpp"

namespace runnel::pp_listen {

class CertificateStore {
 public:
  // Throws FatalError if a file is invalid.
  CertificateStore(asio::io_context& io, TlsFiles files);
  CertificateStore(const CertificateStore&) = delete;

  // The reference stays valid after a reload.
  const TlsContext& get_context() const { return context_; }

  // Reads the files again, for new connections. If one is invalid, logs an error and keeps the
  // previous certificates.
  void reload_files();

 private:
  void check_validity();

  TlsFiles files_;
  TlsContext context_;
  asio::steady_timer validity_timer_;
};

}  // namespace runnel::pp_listen
