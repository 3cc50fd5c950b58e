#include "formats/input.h"

#include <absl/strings/match.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <zlib.h>

#include <filesystem>
#include <memory>

#include "formats/folded.h"
#include "formats/format.h"
#include "formats/input_limits.h"
#include "formats/pprof.h"

namespace pybpfprof {
namespace {

// A file's bytes, piece by piece. zlib unpacks them if they are gzipped.
class InputFile {
 public:
  explicit InputFile(const std::string& path) {
    const int fd = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (fd < 0) throw os_error("cannot open it", "Check the name, and that you may read the file.");
    file_.reset(gzdopen(fd, "rb"));
    if (!file_) throw std::bad_alloc();
    gzbuffer(file_.get(), kPieceBytes / 4);
    struct stat status {};
    if (fstat(fd, &status) == 0) check_limit(status.st_size, kMaxFoldedBytes, "bytes");
  }

  // Empty at the end. Valid until the next call.
  std::string_view next_piece() {
    const int size = gzread(file_.get(), piece_.data(), piece_.size());
    int code = Z_OK;
    gzerror(file_.get(), &code);
    if (code == Z_ERRNO) throw os_error("cannot read it", "Name a pprof file or a file of folded stacks.");
    if (code != Z_OK) {
      throw Error(fmt::format("its gzip data is {} near byte {}", code == Z_BUF_ERROR ? "cut short" : "damaged",
                              std::max<int64_t>(gzoffset(file_.get()), 0)),
                  "Copy or record it again.");
    }
    const bool packed = gzdirect(file_.get()) == 0;
    check_limit(total_ += size, packed ? kMaxUnpackedBytes : kMaxFoldedBytes, packed ? "bytes when unpacked" : "bytes");
    return {piece_.data(), static_cast<size_t>(size)};
  }

 private:
  static constexpr size_t kPieceBytes = 256 << 10;

  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_{nullptr, gzclose};
  std::vector<char> piece_ = std::vector<char>(kPieceBytes);
  size_t total_ = 0;
};

// Protobuf's tags and small numbers are bytes that text does not hold.
bool looks_like_protobuf(std::string_view start) {
  using namespace std::string_view_literals;
  return start.substr(0, 256).find_first_of("\0\1\2\3\4\5\6\x08\x10\x12"sv) != std::string_view::npos;
}

Profile read_any_format(const std::string& path) {
  InputFile file(path);
  std::string_view first = file.next_piece();
  const std::optional<Format> named = format_of_path(path);
  if (first.starts_with("\xFF\xFE") || first.starts_with("\xFE\xFF")) {
    throw Error("it is UTF-16 text", "Save it as UTF-8, or convert it: iconv -f UTF-16 -t UTF-8");
  }
  if (named && !is_readable(*named) && named != Format::table) {
    throw Error(fmt::format("{} files are only written, not read", name_of(*named)),
                "Name the recording's .pb.gz file, or a file of folded stacks.");
  }
  if (first.empty() && named == Format::pprof) throw Error("it is empty", "Copy or record it again.");
  if (!looks_like_protobuf(first)) {
    return read_folded([&] { return first.empty() ? file.next_piece() : std::exchange(first, {}); });
  }
  std::string bytes;
  for (std::string_view piece = first; !piece.empty(); piece = file.next_piece()) {
    check_limit(bytes.size() + piece.size(), kMaxUnpackedBytes, "bytes of pprof data");
    bytes += piece;
  }
  return decode_pprof(bytes);
}

}  // namespace

Profile read_profile(const std::string& path) {
  try {
    return read_any_format(path);
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", path == "-" ? "standard input" : path, error.what()), error.remedy());
  }
}

std::vector<std::string> profile_files(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code failure;
  if (path == "-" || !fs::is_directory(path, failure)) return {path};
  std::map<std::string, std::pair<Format, std::string>> by_stem;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, failure)) {
    const fs::path& file = entry.path();
    const fs::path unpacked = absl::EqualsIgnoreCase(file.extension().native(), ".gz") ? file.stem() : file.filename();
    std::optional<Format> format = format_of_path(file.native());
    if (!format) format = format_of_path(unpacked.native());
    std::error_code vanished;
    if (!format || !is_readable(*format) || unpacked.native().starts_with('.') || !entry.is_regular_file(vanished))
      continue;
    const std::pair choice(*format, file.native());
    auto& chosen = by_stem.try_emplace(unpacked.stem(), choice).first->second;
    chosen = std::min(chosen, choice);  // pprof comes first.
  }
  if (failure) throw os_error(fmt::format("cannot list {}", path), "Check that you may read it.", failure.value());
  if (by_stem.empty()) {
    throw Error(fmt::format("the folder {} holds no profile", path),
                "Only names that end in .pb.gz, .pprof, .folded or .collapsed count, the last three also with .gz.");
  }
  std::vector<std::string> files;
  files.reserve(by_stem.size());
  for (auto& [stem, chosen] : by_stem) files.push_back(std::move(chosen.second));
  return files;
}

}  // namespace pybpfprof
