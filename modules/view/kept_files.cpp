// SPDX-License-Identifier: MIT
#include "kept_files.h"

#include <fcntl.h>
#include <framelane/fd.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdlib>

#include "system.h"

namespace framelane::view {
namespace {

Error fileError(const std::string& action, const std::filesystem::path& path, int number,
                const std::string& remedy) {
    return errnoError(ErrorCode::BadInput, "cannot " + action + " '" + path.string() + "'", number, remedy);
}

std::string environmentValue(const char* name) {
    const char* value = secure_getenv(name);
    return value ? value : "";
}

/// The file appears whole or not at all, even after a power cut.
void replaceFile(const std::filesystem::path& path, const std::string& text, const std::string& remedy) {
    std::string temporary = path.string() + ".XXXXXX";
    const Fd file(mkostemp(temporary.data(), O_CLOEXEC));
    if (file)
        errno = ENOSPC;  // A short write sets none.
    if (!file || write(file.get(), text.data(), text.size()) != ssize_t(text.size()) ||
        fsync(file.get()) != 0 || rename(temporary.c_str(), path.c_str()) != 0) {
        const int number = errno;
        if (file)
            unlink(temporary.c_str());
        throw fileError("write", path, number, remedy);
    }
}

}  // namespace

std::filesystem::path stateFolder(const std::string& remedy) {
    if (const std::string given = environmentValue("STATE_DIRECTORY"); !given.empty())
        return given.substr(0, given.find(':'));
    std::filesystem::path folder = environmentValue("XDG_STATE_HOME");
    if (!folder.is_absolute())
        folder = std::filesystem::path(environmentValue("HOME")) / ".local/state";
    if (!folder.is_absolute())
        throw Error(ErrorCode::BadInput, "it has no folder to keep its secrets in, as HOME is not set",
                    remedy);
    folder /= "framelane";
    std::error_code error;
    if (std::filesystem::create_directories(folder, error))
        std::filesystem::permissions(folder, std::filesystem::perms::owner_all, error);
    if (error)
        throw fileError("create", folder, error.value(), remedy);
    return folder;
}

std::string readSmallFile(const std::filesystem::path& path, const std::string& remedy) {
    constexpr size_t kLimit = 1 << 20;
    std::string text(kLimit + 1, '\0');
    size_t size = 0;
    const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    ssize_t count = -1;
    while (file && (count = read(file.get(), text.data() + size, text.size() - size)) > 0)
        size += size_t(count);
    if (const int number = errno; count < 0 || size > kLimit)
        throw fileError("read", path, count < 0 ? number : EFBIG, remedy);

    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    constexpr const char* kWhiteSpace = " \t\r\n";
    std::string_view content(text.data(), size);
    if (content.starts_with(kByteOrderMark))
        content.remove_prefix(kByteOrderMark.size());
    content = content.substr(0, content.find_last_not_of(kWhiteSpace) + 1);
    return std::string(content.substr(content.empty() ? 0 : content.find_first_not_of(kWhiteSpace)));
}

std::string keptFile(const std::filesystem::path& path, const std::string& remedy,
                     const std::function<std::string()>& make,
                     const std::function<bool(const std::string&)>& stale) {
    const auto usable = [&] {
        return (access(path.c_str(), F_OK) == 0 || errno != ENOENT) &&
               !(stale && stale(readSmallFile(path, remedy)));
    };
    if (!usable()) {
        const Fd folder(open(std::filesystem::absolute(path).parent_path().c_str(), O_RDONLY | O_CLOEXEC));
        if (!folder || flock(folder.get(), LOCK_EX) != 0) {
            const int number = errno;
            throw fileError("write", path, number, remedy);
        }
        if (!usable())
            replaceFile(path, make(), remedy);
    }
    return readSmallFile(path, remedy);
}

}  // namespace framelane::view
