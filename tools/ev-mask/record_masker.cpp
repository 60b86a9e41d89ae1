#include "tools/ev-mask/record_masker.hpp"

#include "common/base/error.hpp"
#include "common/base/text.hpp"
#include "common/log/log.hpp"
#include "common/stream/withheld_records.hpp"

namespace runnel::ev_mask {
namespace {

// Those that Runnel computes, the most frequent first. The others that it sets, such as `key` and
// `sd`, are copies of a sender's text.
constexpr std::string_view computed_headers =
    "timestamp,remote_address,remote_port,port,origin,topic,partition,offset,file,byteoffset,"
    "time_trust,proxy_address,origin_name,blank_lines,kafka_timestamp,original_timestamp,schema_id,"
    "facility,severity,stream,namespace,pod,container";

}  // namespace

RecordMasker::RecordMasker(const MaskOptions& options)
    : replacer_(options.key_path),
      text_masker_(options.detectors, options.patterns, replacer_),
      kept_headers_(split_text(computed_headers, ',')) {
  if (!text_masker_.has_searches() && options.field_paths.empty())
    throw UsageError("nothing to mask is specified; use --detect, --pattern or --field");
  for (const std::string& path : options.field_paths) {
    fields_.push_back({path, json::parse_path("--field", path)});
    std::erase(kept_headers_, path);
  }
  kept_headers_.insert(kept_headers_.end(), options.kept_headers.begin(),
                       options.kept_headers.end());
}

std::string_view RecordMasker::mask_record(Record& record) {
  std::string_view error;
  if (!record.is_tombstone()) mask_body(record, error);
  mask_headers(record, error);
  if (!record.is_marked()) return error;
  if (has_unsearchable_body(record))
    error = "cannot search a body that is split, undecoded or in another charset";
  if (const auto mark = text_masker_.mask_text(record.get_error(), error)) record.set_error(*mark);
  return error;
}

void RecordMasker::mask_body(Record& record, std::string_view& error) {
  std::optional<std::string_view> body;
  if (!fields_.empty()) {
    error = document_.load_text(record.get_body());
    if (error.empty()) body = mask_fields(error);
  }
  if (record.may_have_control_bytes() && record.get_body().find('\0') != std::string_view::npos)
    error = "cannot search a body that has a NUL byte, as binary data and UTF-16 do";
  if (const auto masked = text_masker_.mask_text(body.value_or(record.get_body()), error))
    body = masked;
  if (!body) return;
  if (body->size() > max_body_size) error = "the masked body would be longer than 4M";
  // The headers are masked with the same buffers.
  record.copy_body(*body);
}

// Masks the loaded document.
std::optional<std::string_view> RecordMasker::mask_fields(std::string_view& error) {
  field_values_.clear();
  for (Field& field : fields_) {
    const auto* const parents = document_.find_parents(field.path);
    if (parents == nullptr) {
      error = json::unreachable_field_error;
      continue;
    }
    for (const std::string_view parent : *parents) {
      for (json::ChildReader reader(parent); const auto child = reader.read_child();) {
        if (!document_.is_selected(*child, field.path.back())) continue;
        field.has_matched = true;
        field_values_.push_back(child->value);
      }
    }
  }
  std::ranges::sort(field_values_, {}, [](std::string_view value) { return value.data(); });
  const char* masked_end = nullptr;
  for (const std::string_view value : field_values_) {
    if (value == "null" || (masked_end != nullptr && value.begin() < masked_end)) continue;
    masked_end = value.end();
    ++field_count_;
    const std::string_view replacement =
        replacer_.compute_replacement({DataKind::other, document_.decode_value(value)});
    Buffer& out = document_.replace_range(value);
    out.append_bytes('"');
    out.append_bytes(replacement);
    out.append_bytes('"');
  }
  return document_.finish_text();
}

std::optional<std::string_view> RecordMasker::mask_header_value(const Header& header,
                                                                std::string_view& error) {
  if (const auto field = std::ranges::find(fields_, header.name, &Field::text);
      field != fields_.end()) {
    field->has_matched = true;
    ++field_count_;
    return replacer_.compute_replacement({DataKind::other, header.value});
  }
  std::optional<std::string_view> value;
  if (!fields_.empty() && header.value.find('{') != std::string_view::npos) {
    const auto has_key = [&](const Field& field) {
      return header.value.find(field.path.back()) != std::string_view::npos;
    };
    if (document_.load_text(header.value).empty()) {
      value = mask_fields(error);
    } else if (std::ranges::any_of(fields_, has_key)) {
      error = "a header may have the field, and is not valid JSON";
    }
  }
  const auto masked = text_masker_.mask_text(value.value_or(header.value), error);
  return masked ? masked : value;
}

// A name may repeat, so all headers are added again if one changes.
void RecordMasker::mask_headers(Record& record, std::string_view& error) {
  std::vector<std::pair<std::string, std::string>> new_headers;
  const std::span<const Header> headers = record.get_headers();
  const auto get_new_header = [&](size_t index) -> auto& {
    for (size_t next = new_headers.size(); next < headers.size(); ++next)
      new_headers.emplace_back(headers[next].name, headers[next].value);
    return new_headers[index];
  };
  for (size_t index = 0; index < headers.size(); ++index) {
    if (std::ranges::find(kept_headers_, headers[index].name) != kept_headers_.end()) continue;
    if (const auto name = text_masker_.mask_text(headers[index].name, error))
      get_new_header(index).first = *name;
    if (const auto value = mask_header_value(headers[index], error))
      get_new_header(index).second = *value;
  }
  if (new_headers.empty()) return;
  record.remove_headers_if([](std::string_view) { return true; });
  size_t total_size = 0;
  for (const auto& [name, value] : new_headers) {
    record.add_header(name, value);
    total_size += name.size() + value.size();
  }
  if (total_size > mebibyte) error = "the masked headers would be longer than 1M";
}

void RecordMasker::report_unmatched_fields(uint64_t record_count) const {
  for (const Field& field : fields_) {
    if (!field.has_matched && record_count > 0)
      log::warning("--field '{}' found no match in {}", field.text,
                   format_count(record_count, "record"));
  }
}

}  // namespace runnel::ev_mask
