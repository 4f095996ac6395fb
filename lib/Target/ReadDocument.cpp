// Checks a parsed file against the schema and turns it into a document.

#include "Node.h"
#include "Schema.h"

#include "kiln/Support/Nearest.h"
#include "kiln/Support/Text.h"

#include <algorithm>
#include <cmath>

namespace kiln::target {

using Names = std::vector<std::string>;

static std::string nameOf(Node::Kind kind) {
  switch (kind) {
  case Node::Kind::Table:
    return "a table";
  case Node::Kind::List:
    return "a list";
  case Node::Kind::Text:
    return "a string";
  case Node::Kind::Number:
    return "a number";
  case Node::Kind::Boolean:
    return "true or false";
  case Node::Kind::Other:
    break;
  }
  return "a null, date or time";
}

static bool isOneOf(const std::string &name, const Names &names) {
  return std::ranges::find(names, name) != names.end();
}

namespace {

/// Keeps the first fault that it meets, so each step checks the keys that are
/// there before it asks for those that must be: a misspelt key is then reported
/// as one, and not as a missing one.
class Reader {
public:
  Result<Document> read(const Node &root, const std::string &path) {
    document.path = path;
    if (expect(root, Node::Kind::Table, "a target document") &&
        readVersionAndKind(root)) {
      checkSections(root);
      readHeading(root);
      for (const Field &field : fieldsOf(document.kind))
        readField(root, field);
    }
    if (!failure && isArchitecture())
      checkArchitecture();
    if (failure)
      return *failure;
    return std::move(document);
  }

private:
  bool isArchitecture() const {
    return document.kind == Document::Kind::Architecture;
  }

  void fail(const std::string &position, const std::string &message) {
    if (!failure)
      failure = Failure{message, position};
  }

  bool expect(const Node &node, Node::Kind kind, const std::string &what) {
    if (node.kind != kind)
      fail(node.position,
           what + " must be " + nameOf(kind) + ", not " + nameOf(node.kind));
    return node.kind == kind;
  }

  /// The member `key` if it is there and of this kind.
  const Node *optional(const Node &table, const std::string &key,
                       Node::Kind kind, const std::string &owner = "") {
    const Node *node = table.find(key);
    std::string what =
        owner.empty() ? inQuotes(key) : "the " + key + " of " + inQuotes(owner);
    return node && expect(*node, kind, what) ? node : nullptr;
  }

  const Node *required(const Node &table, const std::string &key,
                       Node::Kind kind, const std::string &owner = "") {
    if (!table.find(key))
      fail(table.keyPosition,
           (owner.empty() ? "the document" : inQuotes(owner)) + " has no " +
               inQuotes(key));
    return optional(table, key, kind, owner);
  }

  void checkKeys(const Node &table, const Names &known) {
    for (const Node &child : table.children)
      if (!isOneOf(child.key, known))
        fail(child.keyPosition, "unknown key " + inQuotes(child.key) +
                                    suggestOrList(child.key, known));
  }

  void checkChoice(const Node &node, const std::string &what,
                   const Names &choices) {
    if (!isOneOf(node.text, choices))
      fail(node.position, inQuotes(node.text) + " is not a " + what +
                              suggestOrList(node.text, choices));
  }

  /// These two say what the other keys may be, so they come first.
  bool readVersionAndKind(const Node &root) {
    for (const std::string key : {"schema", "kind"})
      for (const Node &child : root.children)
        if (!root.find(key) && nearestName(child.key, {key}))
          fail(child.keyPosition, "unknown key " + inQuotes(child.key) +
                                      didYouMean(child.key, {key}));
    if (const Node *schema = required(root, "schema", Node::Kind::Number)) {
      std::string known = std::to_string(kSchemaVersion);
      if (schema->number > kSchemaVersion)
        fail(schema->position, "schema " + decimal(schema->number) +
                                   " is newer than this Kiln reads (" + known +
                                   "); upgrade Kiln");
      else if (schema->number != kSchemaVersion)
        fail(schema->position, "there is no schema " + decimal(schema->number) +
                                   "; expected " + known);
    }
    if (const Node *kind = required(root, "kind", Node::Kind::Text)) {
      checkChoice(*kind, "kind of document", {"architecture", "device"});
      if (kind->text == "device")
        document.kind = Document::Kind::Device;
    }
    return !failure;
  }

  void checkSections(const Node &root) {
    std::map<std::string, Names> keys;
    Names &top = keys[""];
    top = {"schema",  "kind",    "name",    "description",
           "aliases", "sources", "fallback"};
    top.emplace_back(isArchitecture() ? "default_for" : "architecture");
    for (const Field &field : fieldsOf(document.kind)) {
      auto [section, name] = splitKey(field.key);
      if (!keys.contains(section))
        top.push_back(section);
      keys[section].push_back(name);
    }
    for (const auto &[section, known] : keys)
      if (section.empty())
        checkKeys(root, known);
      else if (const Node *table = optional(root, section, Node::Kind::Table))
        checkKeys(*table, known);
  }

  /// An architecture's name goes into file names; any name goes into lists.
  void checkName(const Node &name, bool plain) {
    auto isLetterOrDigit = [](unsigned char c) { return std::isalnum(c) != 0; };
    auto isAllowed = [&](char c) {
      return plain ? isLetterOrDigit(c) || c == '_' || c == '-' : c != ',';
    };
    if (std::ranges::none_of(name.text, isLetterOrDigit) ||
        !std::ranges::all_of(name.text, isAllowed))
      fail(name.position,
           inQuotes(name.text) + " cannot be a name; use letters, digits, " +
               (plain ? "'_' and '-'" : "and anything but a comma"));
  }

  std::set<Host> readHosts(const Node &list) {
    std::set<Host> hosts;
    for (const Node &name : list.children) {
      expect(name, Node::Kind::Text, "a host");
      if (Result<Host> host = findHost(name.text))
        hosts.insert(*host);
      else
        fail(name.position, host.failure().message);
    }
    return hosts;
  }

  void readHeading(const Node &root) {
    if (const Node *name = required(root, "name", Node::Kind::Text)) {
      checkName(*name, isArchitecture());
      document.name = name->text;
      document.namePosition = name->position;
    }
    if (const Node *text = optional(root, "description", Node::Kind::Text))
      document.description = text->text;
    if (const Node *aliases = optional(root, "aliases", Node::Kind::List))
      for (const Node &alias : aliases->children) {
        if (expect(alias, Node::Kind::Text, "an alias"))
          checkName(alias, false);
        document.aliases.push_back(alias.text);
      }
    if (const Node *sources = optional(root, "sources", Node::Kind::Table))
      for (const Node &source : sources->children)
        if (expect(source, Node::Kind::Text, "a source"))
          document.sources[source.key] = source.text;
    if (const Node *flag = optional(root, "fallback", Node::Kind::Boolean))
      document.isFallback = flag->boolean;
    if (isArchitecture()) {
      if (const Node *hosts = optional(root, "default_for", Node::Kind::List))
        document.defaultFor = readHosts(*hosts);
      return;
    }
    if (const Node *name = required(root, "architecture", Node::Kind::Text)) {
      document.architecture = name->text;
      document.architecturePosition = name->position;
    }
  }

  void readField(const Node &root, const Field &field) {
    auto [section, name] = splitKey(field.key);
    const Node *table = section.empty() ? &root : root.find(section);
    const Node *node = table ? table->find(name) : nullptr;
    if (!node) {
      if (field.type != Field::Type::Flag && !field.isOptional)
        fail((table ? *table : root).keyPosition,
             "the document has no " + inQuotes(field.key) +
                 (isArchitecture() ? "" : "; give it or mark it unavailable"));
      return;
    }
    if (node->kind != Node::Kind::Table) {
      fail(node->position, inQuotes(field.key) + " must be a table of a value" +
                               (field.unit.empty() ? "" : ", a unit") +
                               " and a source, not " + nameOf(node->kind));
      return;
    }
    Names keys = {"value", "source", "note", "unavailable"};
    if (!field.unit.empty())
      keys.emplace_back("unit");
    checkKeys(*node, keys);
    Fact &fact = document.facts.emplace_back(Fact{field.key});
    if (node->find("unavailable")) {
      readUnavailable(*node, field, fact);
      return;
    }
    readValue(*node, field, fact);
    readSource(*node, fact);
    if (const Node *note = optional(*node, "note", Node::Kind::Text, fact.key))
      fact.note = note->text;
  }

  void readUnavailable(const Node &node, const Field &field, Fact &fact) {
    if (isArchitecture() && field.type != Field::Type::Flag)
      fail(node.position, inQuotes(fact.key) +
                              " cannot be unavailable: code is planned by it");
    if (node.children.size() > 1)
      fail(node.position,
           inQuotes(fact.key) + " is unavailable, so it has no other keys");
    const Node &reason = *node.find("unavailable");
    if (expect(reason, Node::Kind::Text, "the reason under 'unavailable'"))
      fact.note = reason.text;
  }

  void readValue(const Node &node, const Field &field, Fact &fact) {
    Node::Kind kind = Node::Kind::Text;
    if (field.type == Field::Type::Flag)
      kind = Node::Kind::Boolean;
    else if (!field.unit.empty())
      kind = Node::Kind::Number;
    const Node *value = required(node, "value", kind, fact.key);
    if (!value)
      return;
    valuePositions[fact.key] = value->position;
    if (kind == Node::Kind::Boolean) {
      fact.value = value->boolean;
    } else if (kind == Node::Kind::Number) {
      readQuantity(node, *value, field, fact);
    } else {
      fact.value = value->text;
      if (!field.choices.empty())
        checkChoice(*value, "value of " + inQuotes(fact.key), field.choices);
      if (field.type == Field::Type::Version && !parseVersion(value->text))
        fail(value->position,
             inQuotes(value->text) + " is not a version; write it like '8.6'");
    }
  }

  void readQuantity(const Node &node, const Node &value, const Field &field,
                    Fact &fact) {
    fact.value = value.number;
    if (const Node *unit = required(node, "unit", Node::Kind::Text, fact.key)) {
      checkChoice(*unit, "unit of " + inQuotes(fact.key), unitsOf(field.unit));
      fact.unit = unit->text;
    }
    double quantity = fact.quantity().value_or(1);
    // These bounds keep products of a few limits within 64 bits.
    bool mayBeZero = field.limit == &Limits::sharedReserved ||
                     field.key == "costs.harmless_spill";
    double least = mayBeZero ? 0 : 1;
    if (field.unit == "s")
      least = 1e-12;
    double most = field.type == Field::Type::Count ? 0x1p32 : 0x1p62;
    if (std::isnan(quantity) || quantity < least || quantity > most)
      fail(value.position, inQuotes(fact.key) + " cannot be " + fact.str());
    if (field.type == Field::Type::Count && quantity != std::round(quantity))
      fail(value.position, inQuotes(fact.key) + " must be a whole number of " +
                               std::string(field.unit));
  }

  void readSource(const Node &node, Fact &fact) {
    const Node *source = required(node, "source", Node::Kind::Text, fact.key);
    if (!source)
      return;
    fact.source = source->text;
    if (fact.source.find_first_not_of(" \t\n") == std::string::npos)
      fail(source->position,
           "the source of " + inQuotes(fact.key) + " is empty");
    // Any text is a citation, but one letter away from a key it is a slip.
    if (!document.sources.contains(fact.source))
      for (const auto &[key, citation] : document.sources)
        if (editDistance(fact.source, key) <= 1)
          fail(source->position, "unknown source " + inQuotes(fact.source) +
                                     didYouMean(fact.source, {key}));
  }

  /// What must hold between the facts of an architecture.
  void checkArchitecture() {
    Architecture architecture = toArchitecture(document);
    std::string base =
        "sm_" + std::to_string((architecture.major * 10) + architecture.minor);
    const std::string &target = architecture.ptxTarget;
    Names targets = {base, base + "a", base + "f"};
    if (!isOneOf(target, targets))
      fail(valuePositions["ptx.target"],
           inQuotes(target) +
               " is not a PTX target of this compute capability; expected " +
               listOf(targets, "or"));
    Compatibility widest = Compatibility::Forward;
    if (target != base)
      widest =
          target.ends_with('a') ? Compatibility::Exact : Compatibility::Family;
    if (architecture.compatibility > widest)
      fail(valuePositions["ptx.compatibility"],
           "code for " + inQuotes(target) + " runs on fewer GPUs; expected " +
               (widest == Compatibility::Exact ? "exact" : "exact or family"));
    const Limits &limits = architecture.limits;
    if (limits.sharedOptIn + limits.sharedReserved > limits.sharedPerSm)
      fail(valuePositions["limits.shared_opt_in"],
           "'limits.shared_opt_in' and 'limits.shared_reserved' together "
           "exceed 'limits.shared_per_sm'");
  }

  Document document;
  std::map<std::string, std::string> valuePositions;
  std::optional<Failure> failure;
};

} // namespace

std::optional<Format> formatOf(std::string_view path) {
  std::string name = lowercase(path);
  if (name.ends_with(".toml"))
    return Format::Toml;
  if (name.ends_with(".json"))
    return Format::Json;
  return std::nullopt;
}

Result<Document> readDocument(std::string_view bytes, Format format,
                              const std::string &path) {
  std::string text = decodeText(bytes);
  Result<Node> root =
      format == Format::Toml ? parseToml(text, path) : parseJson(text, path);
  if (!root)
    return root.failure();
  return Reader().read(*root, path);
}

} // namespace kiln::target
