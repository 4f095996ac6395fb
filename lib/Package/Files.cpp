// Reads files, and writes them so that a failure leaves the earlier ones in
// place.

#include "kiln/Package/Files.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace kiln::package {

Result<std::string> readFile(StringRef path) {
  auto file = MemoryBuffer::getFile(path);
  if (!file)
    return Failure{"cannot read '" + path.str() +
                   "': " + file.getError().message()};
  return (*file)->getBuffer().str();
}

static std::error_code writeDraft(const std::string &path, StringRef contents,
                                  SmallVectorImpl<char> &draft) {
  if (sys::fs::is_directory(path))
    return std::make_error_code(std::errc::is_a_directory);
  unsigned mode = sys::fs::all_read | sys::fs::all_write;
  if (StringRef(path).ends_with(".so"))
    mode |= sys::fs::all_exe;
  // createUniqueFile would take a percent sign in the path for a blank to fill.
  int descriptor = -1;
  std::error_code error;
  do {
    SmallString<16> suffix;
    sys::fs::createUniquePath(".%%%%%%%%.tmp", suffix, /*MakeAbsolute=*/false);
    draft.clear();
    (path + suffix).toVector(draft);
    error = sys::fs::openFileForWrite(draft, descriptor, sys::fs::CD_CreateNew,
                                      sys::fs::OF_None, mode);
  } while (error == std::errc::file_exists);
  if (error)
    return error;
  raw_fd_ostream file(descriptor, /*shouldClose=*/true);
  file << contents;
  file.close();
  error = file.error();
  file.clear_error();
  return error;
}

std::optional<Failure> writeFiles(const Files &files, StringRef folder) {
  std::error_code error = sys::fs::create_directories(folder);
  if (!error && !sys::fs::is_directory(folder))
    error = std::make_error_code(std::errc::not_a_directory);
  if (error)
    return Failure{"cannot make the folder '" + folder.str() +
                   "': " + error.message()};

  std::vector<std::pair<std::string, SmallString<0>>> drafts;
  scope_exit discard([&] {
    for (const auto &[path, draft] : drafts)
      std::ignore = sys::fs::remove(draft);
  });
  for (const auto &[name, contents] : files) {
    auto &[path, draft] =
        drafts.emplace_back(folder.str() + "/" + name, StringRef());
    error = writeDraft(path, contents, draft);
    if (error)
      return Failure{"cannot write '" + path + "': " + error.message()};
  }
  for (const auto &[path, draft] : drafts) {
    error = sys::fs::rename(draft, path);
    if (error)
      return Failure{"cannot write '" + path + "': " + error.message()};
  }
  return std::nullopt;
}

std::optional<Failure> writeFile(StringRef path, std::string contents) {
  StringRef folder = sys::path::parent_path(path);
  return writeFiles({{sys::path::filename(path).str(), std::move(contents)}},
                    folder.empty() ? "." : folder);
}

} // namespace kiln::package
