// SPDX-License-Identifier: MIT
#include "framelaned/privileges.h"

#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "share/access.h"

namespace framelane::apps {

void claimAccess(const Config& config) {
    for (const Setting& group : config.groups) {
        const gid_t id = share::findGroup(group.value).value_or(getegid());
        if (geteuid() != 0 && id != getegid() && !group_member(id))
            throw group.blame(Error(ErrorCode::BadInput,
                                    "the daemon's user is not in the group " + quote(group.value),
                                    "add it with 'usermod -aG GROUP USER', then restart the daemon"));
    }
    const std::string& directory = config.directory.value;
    int number = share::makeDirectory(directory);
    if (number == 0 && access(directory.c_str(), W_OK | X_OK) != 0)
        number = errno;
    if (number != 0)
        throw config.directory.blame(systemError(ErrorCode::BadInput, "cannot publish in " + quote(directory),
                                                 number,
                                                 "set directory to one that the daemon's user may write"));
}

}  // namespace framelane::apps
