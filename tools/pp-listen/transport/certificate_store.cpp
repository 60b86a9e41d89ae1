#include "tools/pp-listen/transport/certificate_store.hpp"

#include <fmt/chrono.h>

#include "common/base/environment.hpp"
#include "common/log/log.hpp"

namespace runnel::pp_listen {
namespace {

constexpr std::time_t max_seconds_between_checks = 3600;

std::string format_utc_time(std::time_t time) {
  std::tm fields{};
  ::gmtime_r(&time, &fields);
  return fmt::format("{:%Y-%m-%d %H:%M:%S} UTC", fields);
}

// systemd copies a unit's credentials when it starts, so a renewed file never appears there.
void warn_if_credential_copy(const TlsFiles& files) {
  const auto directory = get_environment_variable("CREDENTIALS_DIRECTORY");
  if (!directory) return;
  for (const std::string* path : {&files.certificate, &files.key, &files.client_ca}) {
    if (path->starts_with(*directory + "/")) {
      log::warning("{} is systemd's copy from the start of the unit; restart the unit to renew it",
                   *path);
    }
  }
}

}  // namespace

CertificateStore::CertificateStore(asio::io_context& io, TlsFiles files)
    : files_(std::move(files)), context_(files_), validity_timer_(io) {
  check_validity();
}

void CertificateStore::reload_files() {
  warn_if_credential_copy(files_);
  try {
    context_ = TlsContext(files_);
    log::info("reloaded the certificates");
  } catch (const FatalError& error) {
    log::error("keeping the old certificates: {}", error.what());
  }
  check_validity();
}

// Runs again just after the next expiry, and at least hourly.
void CertificateStore::check_validity() {
  const std::time_t now = std::time(nullptr);
  std::time_t delay_seconds = max_seconds_between_checks;
  for (const CertificateValidity& certificate : context_.list_chain_validities()) {
    if (now > certificate.not_after) {
      log::warning(
          "certificate {} in --cert {} expired at {}, so clients may refuse it; renew it, and send "
          "SIGHUP",
          certificate.subject, files_.certificate, format_utc_time(certificate.not_after));
      continue;
    }
    if (now < certificate.not_before) {
      log::warning("certificate {} in --cert {} is not valid before {}, so clients may refuse it",
                   certificate.subject, files_.certificate,
                   format_utc_time(certificate.not_before));
    }
    delay_seconds = std::min(delay_seconds, certificate.not_after - now + 1);
  }
  validity_timer_.expires_after(std::chrono::seconds(delay_seconds));
  validity_timer_.async_wait([this](error_code error) {
    if (error != asio::error::operation_aborted) check_validity();
  });
}

}  // namespace runnel::pp_listen
