// SPDX-License-Identifier: MIT
// `framelane doctor` on real dma-bufs, cameras, ext4 and Soft-RoCE.
#include <gmock/gmock.h>

#include <csignal>

#include "tests/support/support.h"

namespace framelane::test {
namespace {

const std::string kAddRoce =
    "modprobe -a crc32_generic rdma_rxe rdma_ucm dummy && ip link add d0 type dummy && "
    "ip addr add 10.7.0.1/24 dev d0 && ip link set d0 up && rdma link add rxe0 type rxe netdev d0";
const std::string kRemoveRoce = "rdma link del rxe0; ip link del d0";

class Doctor : public testing::Test {
protected:
    Outcome sh(const std::string& command) { return shell(command, folder.path()); }

    /// "RESULT ROUTE", or "RESULT CAUSE; REMEDY". An empty name is any.
    std::string row(const std::string& memory, const std::string& user) {
        const std::string key = "\n" + memory + "|" + user + "|";
        const size_t start = table.find(key);
        return start == std::string::npos
                   ? "absent"
                   : table.substr(start + key.size(), table.find('\n', start + 1) - start - key.size());
    }

    void examine(const std::string& command) {
        const Outcome outcome = sh(command + R"( --json --timeout 600 | jq -r '.probes[] |
            [.memory, .user, .result + " " + (.route // .cause + "; " + .remedy)] | join("|")')");
        ASSERT_EQ(outcome.status, 0) << outcome.err;
        table = "\n" + outcome.out;
    }

    void TearDown() override {
        if (HasFailure())
            ADD_FAILURE() << table;
    }

    TempDir folder;
    std::string table;
};

testing::Matcher<std::string> saysNo(const std::string& cause, const std::string& remedy) {
    return testing::AllOf(testing::StartsWith("no "), testing::ContainsRegex(cause + ".*; .*" + remedy));
}

TEST_F(Doctor, TellsWhatAliasesAndLeavesCamerasAsTheyWere) {
    const Outcome setUp =
        sh("truncate -s 32M image && /sbin/mkfs.ext4 -q -m 0 -b 4096 -O ^has_journal image && mkdir disk && "
           "mount -o loop image disk && "
           "v4l2-ctl -d 1 -v width=640,height=480,pixelformat=UYVY && " +
           kAddRoce);
    ASSERT_EQ(setUp.status, 0) << setUp.err;
    const std::string idleFormat = sh("v4l2-ctl -d 1 -V -P").out;
    Child capture(
        "exec framelane run v4l2 format=yuyv width=320 height=180 fps=2 ! queue hold=16 ! checksum");
    ASSERT_TRUE(eventually([&] { return !capture.out().empty(); }));

    examine("framelane doctor --directory disk");
    EXPECT_EQ(sh("ls -A disk; umount disk; " + kRemoveRoce).out, "lost+found\n");

    for (const std::string memory : {"udmabuf", "heap", "/dev/video1"})
        EXPECT_EQ(row(memory, "vulkan 0"), "yes vulkan-dma-buf") << memory;
    EXPECT_EQ(row("memfd", "vulkan 0"), "yes vulkan-host-pointer");
    EXPECT_EQ(row("read-only", "vulkan 0"), "yes vulkan-host-pointer");
    EXPECT_EQ(row("/dev/video1", "cpu"), "yes cpu-map");
    // The first screen imports nothing.
    EXPECT_THAT(row("udmabuf", "display"), saysNo("bochs-drm cannot scan out", "convert"));
    for (const std::string memory : {"udmabuf", "memfd"}) {
        EXPECT_EQ(row(memory, "opencl 0"), "yes opencl-host-pointer") << memory;
        EXPECT_EQ(row(memory, "O_DIRECT"), "yes direct") << memory;
        EXPECT_EQ(row(memory, "RDMA"), "yes fabric-pinned") << memory;
    }
    for (const std::string memory : {"heap", "/dev/video1"})
        for (const std::string user : {"opencl 0", "O_DIRECT", "RDMA"})
            EXPECT_THAT(row(memory, user), saysNo("pinned", "udmabuf")) << memory << " " << user;
    EXPECT_THAT(row("udmabuf", "/dev/video1"), saysNo("swiotlb", "IOMMU"));
    EXPECT_THAT(row("hugepages", ""), saysNo("huge pages", "hugepages"));
    EXPECT_THAT(row("/dev/video0", ""), saysNo("in use by 'framelane'", "stop"));

    EXPECT_EQ(sh("v4l2-ctl -d 1 -V -P").out, idleFormat);
    const size_t seen = capture.out().size();
    EXPECT_TRUE(eventually([&] { return capture.out().size() > seen; }));
    capture.signal(SIGTERM);
    EXPECT_EQ(capture.wait().status, 0);
}

const std::string kNoGpus =
    "env -u OPENCL_LAYERS -u VK_INSTANCE_LAYERS OCL_ICD_VENDORS=/none VK_ICD_FILENAMES=/none "
    "VK_DRIVER_FILES=/none ";

TEST_F(Doctor, ACameraThatIsUsedOutOfSightKeepsItsStream) {
    Child capture(
        "exec framelane run v4l2 format=yuyv width=320 height=180 fps=10 reconnect=false ! checksum");
    ASSERT_TRUE(eventually([&] { return !capture.out().empty(); }));
    examine(kNoGpus + "unshare --pid --fork --mount-proc framelane doctor");
    EXPECT_THAT(row("udmabuf", "/dev/video0"), saysNo("EBUSY", "another program"));
    EXPECT_THAT(row("", "O_DIRECT"), saysNo("no direct I/O", "--directory"));
    const size_t seen = capture.out().size();
    EXPECT_TRUE(eventually([&] { return capture.out().size() > seen; }));
    capture.signal(SIGTERM);
    const Outcome outcome = capture.wait();
    EXPECT_EQ(outcome.status, 0) << outcome.err;

    examine(kNoGpus + "framelane doctor");
    EXPECT_EQ(row("udmabuf", "/dev/video0"), "accepted v4l2-import");
    EXPECT_EQ(row("memfd", "/dev/video0"), "accepted v4l2-userptr");
}

TEST_F(Doctor, NamesEachPermissionAndLimitThatAUserLacks) {
    // The build may lie in a private folder.
    ASSERT_EQ(sh(kAddRoce + R"sh( && chmod 755 . && program=$(command -v framelane) &&
        cp "$program" "$(ldd "$program" | awk '/libframelane/ { print $3 }')" .)sh")
                  .status,
              0);
    examine("ulimit -l 4096 && " + kNoGpus +
            "LD_LIBRARY_PATH=. setpriv --reuid 65534 --regid 65534 --clear-groups ./framelane doctor");
    sh(kRemoveRoce);
    EXPECT_THAT(row("udmabuf", ""), saysNo("EACCES", "group"));
    EXPECT_THAT(row("/dev/video0", ""), saysNo("EACCES", "usermod"));
    EXPECT_THAT(row("", "O_DIRECT"), saysNo("EACCES", "--directory"));
    EXPECT_THAT(row("", "opencl"), saysNo("no device", "install"));
    EXPECT_THAT(row("memfd", "RDMA"), saysNo("cannot", "ulimit -l"));
}

}  // namespace
}  // namespace framelane::test
