// SPDX-License-Identifier: MIT
// inode-reader STREAM ROW COLUMN: prints each frame's number, its buffer's inode, and that byte of it.
#include <framelane/share.h>
#include <sys/stat.h>

#include <cinttypes>
#include <cstdio>

int main(int count, char** arguments) {
    if (count != 4)
        return 2;
    framelane::Subscriber subscriber(arguments[1]);
    while (const framelane::Frame frame = subscriber.next()) {
        struct stat status {};
        fstat(frame.buffers().front()->file(), &status);
        const framelane::ReadView pixels = frame.read();
        std::printf("%" PRIu64 " %ju %d\n", frame.metadata().sequence, uintmax_t{status.st_ino},
                    pixels.plane(0).row(std::stoi(arguments[2]))[std::stoul(arguments[3])]);
    }
}
