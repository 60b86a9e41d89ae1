#include "tools/kafka-get/registry/schema_source.hpp"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>

#include <filesystem>
#include <set>

#include "common/base/environment.hpp"
#include "common/base/secret_file.hpp"
#include "common/json/json_validator.hpp"
#include "common/net/http_client.hpp"

namespace runnel::kafka_get {
namespace {

constexpr size_t max_schema_size = 16 * mebibyte;
constexpr size_t max_reference_count = 1000;

std::optional<std::string> find_string_member(simdjson::dom::element object, std::string_view key) {
  std::string_view text;
  if (object.at_key(key).get(text) != simdjson::SUCCESS) return std::nullopt;
  return std::string(text);
}

class SchemaDirectory : public SchemaSource {
 public:
  explicit SchemaDirectory(std::filesystem::path directory) : directory_(std::move(directory)) {
    if (std::error_code ignored; !is_directory(directory_, ignored))
      throw FatalError(
          "--schema-registry: {} is neither a directory nor a URL with http:// or https://",
          directory_.string());
  }

  std::optional<SchemaText> fetch_schema(const std::string& id) override {
    for (const bool is_avro : {true, false}) {
      const std::filesystem::path path = directory_ / (id + (is_avro ? ".avsc" : ".json"));
      try {
        SchemaText schema{.text = read_text_file(path, max_schema_size)};
        if (!is_avro) schema.type = read_schema_type(schema.text);
        return schema;
      } catch (const SystemError& error) {
        if (error.get_errno() != ENOENT) throw RetryableError("{}", error.what());
      } catch (const FatalError& error) {
        throw InvalidSchemaError("{}", error.what());
      }
    }
    return std::nullopt;
  }

  std::string describe_source() const override { return "the directory " + directory_.string(); }

 private:
  // The file is a JSON Schema, or a saved response of a registry.
  static std::string read_schema_type(std::string_view text) {
    JsonValidator parser;
    const auto document = parser.parse_document(strip_bom(text));
    if (!document) throw FatalError("its file is {}", document.error);
    if (!find_string_member(document.value, "schema")) return "JSON";
    return find_string_member(document.value, "schemaType").value_or("AVRO");
  }

  std::filesystem::path directory_;
};

class SchemaRegistry : public SchemaSource {
 public:
  SchemaRegistry(std::string url, const RegistryOptions& options, StageContext& context)
      : url_(std::move(url)),
        credentials_path_(options.credentials_path),
        http_({.ca_file = options.ca_path,
               .connect_timeout = std::chrono::seconds(5),
               .stall_timeout = std::chrono::seconds(10),
               .max_response_size = max_schema_size,
               .is_cancelled = [&context] { return context.shutdown.is_requested(); }}) {
    if (url_.find('@') != std::string::npos)
      throw UsageError(
          "--schema-registry: other users can see a password in the URL; use --registry-auth-file "
          "or $RUNNEL_REGISTRY_AUTH");
    if (url_.find_first_of(",? ") != std::string::npos)
      throw UsageError("--schema-registry: give one URL, without a query");
    while (url_.ends_with('/')) url_.pop_back();
    if (!options.ca_path.empty()) read_text_file(options.ca_path, max_schema_size);
    read_credentials();
  }

  std::optional<SchemaText> fetch_schema(const std::string& id) override {
    SchemaText schema;
    std::set<std::string> visited_paths;
    const auto text = fetch_with_references(
        (id.find('-') == std::string::npos ? "/schemas/ids/" : "/schemas/guids/") + id, schema,
        visited_paths);
    if (!text) return std::nullopt;
    schema.text = *text;
    return schema;
  }

  std::string describe_source() const override { return "the schema registry " + url_; }

 private:
  std::optional<std::string> read_credentials() const {
    auto credentials = credentials_path_ ? read_secret_file(*credentials_path_)
                                         : get_environment_variable("RUNNEL_REGISTRY_AUTH");
    if (credentials && credentials->find(':') == std::string::npos)
      throw FatalError("{} is not USER:PASSWORD",
                       credentials_path_.value_or("$RUNNEL_REGISTRY_AUTH"));
    return credentials;
  }

  // Returns the text of the schema at `path`. Sets the type of `schema`, and adds its references.
  std::optional<std::string> fetch_with_references(const std::string& path, SchemaText& schema,
                                                   std::set<std::string>& visited_paths) {
    const std::optional<std::string> body = send_request(path);
    if (!body) return std::nullopt;
    JsonValidator parser;
    const auto response = parser.parse_document(*body);
    auto text = response ? find_string_member(response.value, "schema") : std::nullopt;
    if (!text) throw_setup_error("its response has no schema; check the URL");
    has_responded_ = true;
    schema.type = find_string_member(response.value, "schemaType").value_or("AVRO");
    simdjson::dom::array references;
    if (schema.type != "AVRO" ||
        response.value.at_key("references").get(references) != simdjson::SUCCESS)
      return text;
    for (const simdjson::dom::element reference : references) {
      const std::string reference_path = format_reference_path(reference);
      if (!visited_paths.insert(reference_path).second) continue;
      if (visited_paths.size() > max_reference_count)
        throw InvalidSchemaError("it has more than {} references", max_reference_count);
      auto referenced_text = fetch_with_references(reference_path, schema, visited_paths);
      if (!referenced_text)
        throw InvalidSchemaError("the registry lacks its reference {}", reference_path);
      schema.references.push_back(std::move(*referenced_text));
    }
    return text;
  }

  static std::string format_reference_path(simdjson::dom::element reference) {
    const auto subject = find_string_member(reference, "subject");
    int64_t version = 0;
    if (!subject || reference.at_key("version").get(version) != simdjson::SUCCESS)
      throw InvalidSchemaError("one of its references has no subject or version");
    return fmt::format("/subjects/{}/versions/{}?deleted=true",
                       absl::StrReplaceAll(encode_url_component(*subject), {{"/", "%2F"}}),
                       version);
  }

  // Returns nullopt if the registry says that it has no such schema.
  std::optional<std::string> send_request(const std::string& path) {
    HttpRequest request{"GET",
                        url_ + path,
                        {{"Accept", "application/vnd.schemaregistry.v1+json, application/json"}}};
    HttpResponse response;
    try {
      if (const auto credentials = read_credentials())
        request.headers.emplace_back("Authorization", "Basic " + absl::Base64Escape(*credentials));
      response = http_.send_request(request);
    } catch (const HttpSetupError& error) {
      throw_setup_error(fmt::format("{}; check the URL and --registry-ca", error.what()));
    } catch (const FatalError& error) {
      throw_setup_error(error.what());
    }
    if (response.status == 200) return std::move(response.body);
    // A 404 of the web server, as for a wrong URL, has the error code 404.
    JsonValidator parser;
    const auto error = parser.parse_document(response.body);
    if (int64_t code = 0; error &&
                          error.value.at_key("error_code").get(code) == simdjson::SUCCESS &&
                          code / 100 == 404)
      return std::nullopt;
    if (response.status >= 500 || response.status == 408 || response.status == 429)
      throw RetryableError("HTTP status {}", response.status);
    // The other schemas must not wait for one that the registry refuses.
    if (has_responded_ && response.status >= 400 && response.status != 401 &&
        response.status != 404)
      throw InvalidSchemaError("HTTP status {}", response.status);
    const bool is_refused = response.status == 401 || response.status == 403;
    throw_setup_error(
        fmt::format("HTTP status {}; check {}", response.status,
                    is_refused ? "--registry-auth-file or $RUNNEL_REGISTRY_AUTH" : "the URL"));
  }

  // After a success, the likely cause is a password or a certificate that is being replaced.
  [[noreturn]] void throw_setup_error(std::string_view reason) const {
    if (has_responded_) throw RetryableError("{}", reason);
    throw FatalError("cannot use {}: {}", describe_source(), reason);
  }

  std::string url_;
  std::optional<std::string> credentials_path_;
  HttpClient http_;
  bool has_responded_ = false;
};

}  // namespace

void RegistryOptions::add_flags(Command& command) {
  command.add_option(
      {"--schema-registry", "URL|DIR", "Decode the values in Confluent's framing to JSON"},
      location);
  command.add_option(
      {"--registry-auth-file", "FILE", "Read the registry's USER:PASSWORD from this file"},
      credentials_path);
  command.add_option({"--registry-ca", "FILE", "Trust only these authorities for the registry"},
                     ca_path);
}

std::unique_ptr<SchemaSource> SchemaSource::create_source(const RegistryOptions& options,
                                                          StageContext& context) {
  const std::string location = options.location.value_or("");
  if (location.starts_with("http://") || location.starts_with("https://"))
    return std::make_unique<SchemaRegistry>(location, options, context);
  if (options.credentials_path || !options.ca_path.empty())
    throw UsageError("--registry-auth-file and --registry-ca require a URL in --schema-registry");
  if (location.find('@') != std::string::npos && location.find(':') < location.find('@'))
    throw UsageError(
        "--schema-registry: a URL starts with http:// or https://, and has no password");
  return options.location ? std::make_unique<SchemaDirectory>(location) : nullptr;
}

}  // namespace runnel::kafka_get
