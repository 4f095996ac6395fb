// Reads the parts of a manifest that the gates need.

#include "Library.h"

#include "kiln/Support/Json.h"

#include "llvm/Support/JSON.h"

namespace json = llvm::json;

namespace kiln::contract {

static constexpr int64_t kManifestVersion = 1;

using Field = std::pair<llvm::StringLiteral, int64_t *>;

/// Reads an object of counts, small enough that their products fit.
static bool readCounts(const json::Value *value, json::Path path,
                       llvm::ArrayRef<Field> fields) {
  constexpr int64_t kLargest = 1 << 30;
  if (!value) {
    path.report("missing value");
    return false;
  }
  json::ObjectMapper object(*value, path);
  return object && llvm::all_of(fields, [&](const Field &field) {
           auto [key, count] = field;
           if (!object.map(key, *count))
             return false;
           bool fits = *count >= 0 && *count <= kLargest;
           if (!fits)
             path.field(key).report("an impossible count");
           return fits;
         });
}

static bool fromJSON(const json::Value &value, Manifest::Kernel &kernel,
                     json::Path path) {
  json::ObjectMapper object(value, path);
  if (!object || !object.map("name", kernel.name) ||
      !object.mapOptional("entry", kernel.entry) ||
      !object.mapOptional("fallback", kernel.fallback))
    return false;
  const json::Value *launch = value.getAsObject()->get("launch");
  return (!launch || readCounts(launch, path.field("launch"),
                                {{"threads", &kernel.threads},
                                 {"cluster", &kernel.cluster},
                                 {"dynamic_shared", &kernel.dynamicShared}})) &&
         readCounts(value.getAsObject()->get("resources"),
                    path.field("resources"),
                    {{"registers", &kernel.registers},
                     {"stack", &kernel.stack},
                     {"static_shared", &kernel.staticShared},
                     {"spill_stores", &kernel.spillStores},
                     {"spill_loads", &kernel.spillLoads}});
}

static bool fromJSON(const json::Value &value, Manifest::Target &target,
                     json::Path path) {
  json::ObjectMapper object(value, path);
  return object && object.map("name", target.name) &&
         object.map("ptx_target", target.ptxTarget) &&
         object.mapOptional("document_hash", target.documentHash) &&
         object.map("kernels", target.kernels);
}

Result<Manifest> readManifest(llvm::StringRef text) {
  if (isNestedTooDeeply(text))
    return Failure{"the manifest is nested too deeply"};
  llvm::Expected<json::Value> value = json::parse(text);
  if (!value)
    return Failure{"the manifest is not JSON: " + toString(value.takeError())};

  json::Path::Root root("manifest");
  json::ObjectMapper object(*value, root);
  int64_t version = 0;
  if (object && object.map("version", version) && version != kManifestVersion)
    return Failure{"the manifest has version " + std::to_string(version) +
                   ", and this Kiln reads version " +
                   std::to_string(kManifestVersion)};
  Manifest manifest;
  if (!version || !object.map("name", manifest.name) ||
      !object.map("ptxas", manifest.ptxas) ||
      !object.map("targets", manifest.targets))
    return Failure{"this is no manifest from kiln build: " +
                   toString(root.getError())};
  return manifest;
}

} // namespace kiln::contract
