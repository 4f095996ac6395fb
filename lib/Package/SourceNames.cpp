// What a library's line tables and its manifest call the source files.

#include "kiln/Package/SourceNames.h"

#include "kiln/Support/Installation.h"

#include <filesystem>

using namespace mlir;
namespace fs = std::filesystem;

namespace kiln::package {

static SetVector<StringAttr> filesOf(ModuleOp program) {
  SetVector<StringAttr> files;
  // The walker remembers what it has seen, and most ops share their location.
  AttrTypeWalker walker;
  walker.addWalk(
      [&](FileLineColLoc line) { files.insert(line.getFilename()); });
  program.walk([&](Operation *op) { walker.walk(LocationAttr(op->getLoc())); });
  return files;
}

static bool isWithin(const fs::path &path, const fs::path &folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

SourceNames SourceNames::portable(ModuleOp program) {
  SourceNames names;
  std::optional<std::string> shipped = findShipped("share/kiln/kernels");
  std::map<std::string, fs::path> own;
  fs::path root;
  for (StringAttr file : filesOf(program)) {
    std::error_code ignored;
    fs::path path = fs::absolute(file.str(), ignored).lexically_normal();
    if (shipped && fs::equivalent(path.parent_path(), *shipped, ignored)) {
      names.namesByPath[file.str()] = "kiln/kernels" / path.filename();
      continue;
    }
    if (own.empty())
      root = path.parent_path();
    while (!isWithin(path, root) && root.has_relative_path())
      root = root.parent_path();
    own[file.str()] = path;
  }
  for (const auto &[file, path] : own)
    names.namesByPath[file] = path.lexically_relative(root);
  return names;
}

std::string SourceNames::nameOf(StringRef path) const {
  auto found = namesByPath.find(std::string_view(path));
  return found == namesByPath.end() ? path.str() : found->second;
}

std::string SourceNames::pathOf(StringRef name) const {
  for (const auto &[path, known] : namesByPath)
    if (known == name)
      return path;
  return name.str();
}

} // namespace kiln::package
