#include "common/format/avro/avro_schema.hpp"

#include <algorithm>
#include <array>

#include "common/base/error.hpp"
#include "common/base/text_file.hpp"
#include "common/base/units.hpp"
#include "common/format/avro/avro_default.hpp"
#include "common/json/json_validator.hpp"
#include "common/json/writer.hpp"

namespace runnel {
namespace {

namespace dom = simdjson::dom;
using Kind = AvroType::Kind;

constexpr size_t max_schema_file_size = 16 * mebibyte;
constexpr std::array<std::pair<std::string_view, Kind>, 8> primitives{
    {{"null", Kind::null},
     {"boolean", Kind::boolean},
     {"int", Kind::int32},
     {"long", Kind::int64},
     {"float", Kind::floating_point},
     {"double", Kind::floating_point},
     {"bytes", Kind::bytes},
     {"string", Kind::string}}};

constexpr std::array<std::string_view, 5> complex_kinds{"array", "enum", "fixed", "map", "record"};

// Avro's Java parser accepts // and /* */ comments, so existing schemas contain them.
std::string strip_comments(std::string_view text) {
  std::string json;
  while (!text.empty()) {
    const bool is_line_comment = text.starts_with("//");
    if (is_line_comment || text.starts_with("/*")) {
      const size_t end = is_line_comment ? text.find_first_of("\r\n") : text.find("*/", 2);
      text.remove_prefix(end == std::string_view::npos ? text.size()
                                                       : end + (is_line_comment ? 1 : 2));
      json += ' ';
    } else {
      const size_t size = text.front() == '"' ? measure_json_string(text) : 1;
      json += text.substr(0, size);
      text.remove_prefix(size);
    }
  }
  return json;
}

// The specification allows only ASCII, but Avro's Java library accepts any letter.
bool is_valid_name(std::string_view name) {
  const auto is_name_byte = [](char c) {
    return is_letter(c) || is_digit(c) || c == '_' || !is_ascii(c);
  };
  return !name.empty() && !is_digit(name.front()) && std::ranges::all_of(name, is_name_byte);
}

std::string format_json_key(std::string_view name) {
  Buffer key;
  json::append_string(name, key);
  key.append_bytes(':');
  return std::string(key.get_view());
}

template <class T>
std::optional<T> find_typed_member(dom::element object, std::string_view key) {
  T value{};
  const auto member = find_member(object, key);
  return member && member->get(value) == simdjson::SUCCESS ? std::optional(value) : std::nullopt;
}

// Avro ignores a logical type whose attributes are invalid.
std::optional<AvroType::Decimal> parse_decimal_type(dom::element schema) {
  const auto logical_type = find_typed_member<std::string_view>(schema, "logicalType");
  if (logical_type == "big-decimal") return AvroType::Decimal{INT64_MAX, INT64_MAX};
  const int64_t precision = find_typed_member<int64_t>(schema, "precision").value_or(0);
  const int64_t scale = find_typed_member<int64_t>(schema, "scale").value_or(0);
  if (logical_type != "decimal" || precision <= 0 || scale < 0 || scale > precision)
    return std::nullopt;
  return AvroType::Decimal{precision - scale, scale};
}

}  // namespace

class AvroSchema::Parser {
 public:
  Parser(const std::string& file_name, AvroSchema& schema)
      : file_name_(file_name), types_(schema.types_), warnings_(schema.warnings_) {
    for (const auto& [name, kind] : primitives)
      named_types_[std::string(name)] = &add_type(kind, name);
  }

  const AvroType* parse_root(dom::element schema) {
    const AvroType* const root = parse_type(schema, "");
    // A default may be a value of an enclosing record, which is complete only now.
    for (const FieldDefault& field_default : std::exchange(defaults_, {}))
      check_default(field_default);
    current_field_ = {};
    return root;
  }

 private:
  struct FieldDefault {
    AvroType* record;
    size_t field_index;
    dom::element value;
  };

  // `name_space` is the namespace of the enclosing type.
  const AvroType* parse_type(dom::element schema, std::string_view name_space) {
    if (std::string_view name; schema.get(name) == simdjson::SUCCESS)
      return resolve_type(name, name_space);
    if (dom::array branches; schema.get(branches) == simdjson::SUCCESS)
      return parse_union(branches, name_space);
    const auto type = get_member<dom::element>(schema, "type");
    std::string_view kind;
    if (type.get(kind) != simdjson::SUCCESS) {
      add_warning(R"(a type is wrapped in an extra {"type": ...})");
      return parse_type(type, name_space);
    }
    if (const auto decimal = parse_decimal_type(schema); decimal && kind == "bytes") {
      AvroType& added = add_type(Kind::bytes, kind);
      added.decimal = decimal;
      return &added;
    }
    if (kind == "array" || kind == "map") {
      AvroType& added = add_type(kind == "map" ? Kind::map : Kind::array, kind);
      added.children = {parse_type(
          get_member<dom::element>(schema, kind == "map" ? "values" : "items"), name_space)};
      return &added;
    }
    if (kind == "record" || kind == "error") return parse_record(schema, name_space);
    if (kind == "enum") return parse_enum(schema, name_space);
    if (kind != "fixed") return resolve_type(kind, name_space);
    AvroType& fixed = define_named_type(Kind::fixed, schema, name_space);
    fixed.size = get_member<uint64_t>(schema, "size");
    fixed.decimal = parse_decimal_type(schema);
    return &fixed;
  }

  std::string append_location(std::string_view reason) const {
    return current_field_.empty() ? std::string(reason)
                                  : fmt::format("{}, in field '{}'", reason, current_field_);
  }

  [[noreturn]] void throw_schema_error(std::string_view reason) const {
    throw FatalError("{} is not an Avro schema: {}", file_name_, append_location(reason));
  }

  void add_warning(std::string_view reason,
                   std::string_view consequence = "Avro's Java library refuses this schema") {
    warnings_.push_back(
        fmt::format("{}: {}; {}", file_name_, append_location(reason), consequence));
  }

  void check_name(std::string_view name) {
    if (!is_valid_name(name))
      add_warning(fmt::format("the name '{}' does not match [A-Za-z_][A-Za-z0-9_]*", name));
  }

  void check_sort_order(dom::element field) {
    const std::string order =
        to_lower_case(find_typed_member<std::string_view>(field, "order").value_or("ignore"));
    if (order != "ascending" && order != "descending" && order != "ignore")
      add_warning(fmt::format("the order '{}' is not ascending, descending or ignore", order));
  }

  void check_default(const FieldDefault& field_default) {
    AvroType::Field& field = field_default.record->fields[field_default.field_index];
    current_field_ = field.name;
    if (is_valid_default(field_default.value, *field.type, UnionDefaultRule::first_branch)) return;
    if (is_valid_default(field_default.value, *field.type, UnionDefaultRule::any_branch)) {
      add_warning("the default is not a value of the union's first branch",
                  "Avro's Java library refuses this schema before version 1.12");
      return;
    }
    field.has_default = false;
    ++field_default.record->required_field_count;
    add_warning(fmt::format("the default is not a valid {}", field.type->name),
                "Avro's Java library refuses it, so a body must have this field");
  }

  template <class T>
  T get_member(dom::element object, std::string_view key) const {
    const std::optional<T> value = find_typed_member<T>(object, key);
    if (!value)
      throw_schema_error(fmt::format("\"{}\" is missing or has the wrong JSON type", key));
    return *value;
  }

  AvroType& add_type(Kind kind, std::string_view name) {
    return types_.emplace_back(AvroType{kind, std::string(name)});
  }

  static std::string qualify_name(std::string_view name, std::string_view name_space) {
    return name_space.empty() || name.find('.') != std::string_view::npos
               ? std::string(name)
               : fmt::format("{}.{}", name_space, name);
  }

  const AvroType* resolve_type(std::string_view name, std::string_view name_space) const {
    auto found = named_types_.find(qualify_name(name, name_space));
    if (found == named_types_.end()) found = named_types_.find(name);
    if (found == named_types_.end() && std::ranges::count(complex_kinds, name) > 0) {
      throw_schema_error(
          fmt::format(R"(a complex type must be an object: "type": {{"type": "{}", ...}})", name));
    }
    if (found == named_types_.end())
      throw_schema_error(fmt::format("the type '{}' is not defined before its use", name));
    return found->second;
  }

  AvroType& define_named_type(Kind kind, dom::element schema, std::string_view name_space) {
    name_space = find_typed_member<std::string_view>(schema, "namespace").value_or(name_space);
    AvroType& type =
        add_type(kind, qualify_name(get_member<std::string_view>(schema, "name"), name_space));
    if (!named_types_.emplace(type.name, &type).second)
      throw_schema_error(fmt::format("the type '{}' is defined twice", type.name));
    check_name(split_text(type.name, '.').back());
    return type;
  }

  const AvroType* parse_union(dom::array branches, std::string_view name_space) {
    AvroType& type = add_type(Kind::union_type, "union");
    for (const dom::element branch : branches) {
      const AvroType* const branch_type =
          type.children.emplace_back(parse_type(branch, name_space));
      if (branch_type->kind == Kind::union_type)
        throw_schema_error("a union directly contains a union");
      if (!type.index.emplace(branch_type->name, type.children.size() - 1).second)
        throw_schema_error(fmt::format("a union contains '{}' twice", branch_type->name));
    }
    for (size_t i = 0; i < type.children.size(); ++i) {  // some writers omit the namespace
      type.index.emplace(split_text(type.children[i]->name, '.').back(), i);
    }
    if (type.children.empty()) throw_schema_error("a union is empty");
    return &type;
  }

  const AvroType* parse_enum(dom::element schema, std::string_view name_space) {
    AvroType& type = define_named_type(Kind::enumeration, schema, name_space);
    for (const std::string_view symbol : get_string_array(schema, "symbols")) {
      check_name(type.symbols.emplace_back(symbol));
      if (!type.index.emplace(symbol, 0).second)
        add_warning(fmt::format("the symbol '{}' is repeated", symbol));
    }
    if (const auto symbol = find_typed_member<std::string_view>(schema, "default");
        symbol && !type.index.contains(*symbol))
      add_warning(fmt::format("the default '{}' is not a symbol of {}", *symbol, type.name));
    return &type;
  }

  std::vector<std::string_view> get_string_array(dom::element object, std::string_view key) const {
    std::vector<std::string_view> strings;
    for (const dom::element item : get_member<dom::array>(object, key)) {
      if (item.get(strings.emplace_back()) != simdjson::SUCCESS)
        throw_schema_error(fmt::format("\"{}\" must be an array of strings", key));
    }
    return strings;
  }

  const AvroType* parse_record(dom::element schema, std::string_view name_space) {
    AvroType& type = define_named_type(Kind::record, schema, name_space);
    const size_t dot = type.name.rfind('.');
    name_space = std::string_view(type.name).substr(0, dot == std::string::npos ? 0 : dot);
    const std::string_view outer_field = current_field_;
    for (const dom::element field : get_member<dom::array>(schema, "fields")) {
      current_field_ = get_member<std::string_view>(field, "name");
      check_name(current_field_);
      check_sort_order(field);
      const auto [entry, is_new] = type.index.emplace(current_field_, type.fields.size());
      if (!is_new && type.fields[entry->second].name == current_field_)
        throw_schema_error("two fields have the same name");
      entry->second = type.fields.size();  // a name overrides another field's alias
      if (find_typed_member<dom::array>(field, "aliases")) {
        for (const std::string_view alias : get_string_array(field, "aliases"))
          type.index.emplace(alias, type.fields.size());
      }
      const auto default_value = find_member(field, "default");
      type.fields.push_back({std::string(current_field_),
                             parse_type(get_member<dom::element>(field, "type"), name_space),
                             default_value.has_value(), format_json_key(current_field_)});
      if (default_value) {
        defaults_.push_back({&type, type.fields.size() - 1, *default_value});
      } else {
        ++type.required_field_count;
      }
      current_field_ = outer_field;
    }
    return &type;
  }

  const std::string& file_name_;
  std::deque<AvroType>& types_;
  std::vector<std::string>& warnings_;
  std::vector<FieldDefault> defaults_;
  StringMap<const AvroType*> named_types_;
  std::string_view current_field_;
};

AvroSchema AvroSchema::parse_schema(const std::string& name, std::string_view text,
                                    const std::vector<std::string>& references) {
  if (!is_utf8(text)) {
    throw FatalError("{} is not UTF-8 text; it must be a schema in JSON, like an .avsc file", name);
  }
  JsonValidator parser;
  const auto document = parser.parse_document(strip_comments(strip_bom(text)));
  if (!document)
    throw FatalError("{} is not an Avro schema; {}; run jq on the file to locate the error", name,
                     document.error);
  // A schema registry's response has the schema as a string in its "schema" member.
  if (std::string_view inner; document.value.at_key("schema").get(inner) == simdjson::SUCCESS &&
                              document.value.at_key("type").error() != simdjson::SUCCESS) {
    return parse_schema(name, inner, references);
  }
  AvroSchema schema;
  Parser type_parser(name, schema);
  for (const std::string& reference : references) {
    JsonValidator reference_parser;
    const auto referenced = reference_parser.parse_document(reference);
    if (!referenced) throw FatalError("{} refers to a schema that is {}", name, referenced.error);
    type_parser.parse_root(referenced.value);
  }
  schema.root_ = type_parser.parse_root(document.value);
  return schema;
}

AvroSchema AvroSchema::load_schema(const std::string& path) {
  return parse_schema(path, read_text_file(path, max_schema_file_size));
}

}  // namespace runnel
