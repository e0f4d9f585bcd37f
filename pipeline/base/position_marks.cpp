// SPDX-License-Identifier: MIT
#include "base/position_marks.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/text.h"

namespace framelane {

std::string PositionMarks::pathOf(int position) const {
    return directory_ + "/" + prefix_ + std::to_string(position);
}

std::set<int> PositionMarks::read() const {
    std::set<int> positions;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(directory_, error), end; entry != end;
         entry.increment(error)) {
        const std::string name = entry->path().filename();
        if (!name.starts_with(prefix_))
            continue;
        const int position = int(parseInteger(name.substr(prefix_.size())).value_or(0));
        if (name == prefix_ + std::to_string(position))
            positions.insert(position);
    }
    return positions;
}

int PositionMarks::add(int position) const {
    return mknod(pathOf(position).c_str(), S_IFREG | 0644, 0) == 0 || errno == EEXIST ? 0 : errno;
}

void PositionMarks::remove(int position) const {
    unlink(pathOf(position).c_str());
}

}  // namespace framelane
