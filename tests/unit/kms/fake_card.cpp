// SPDX-License-Identifier: MIT
#include "fake_card.h"

#include <drm_fourcc.h>
#include <linux/dma-buf.h>
#include <unistd.h>
#include <xf86drm.h>

#include <algorithm>
#include <cstring>

#include "base/system.h"
#include "memory/allocators.h"

namespace framelane::test {
namespace {

/// A property's ID is its place here, plus one.
const std::vector<std::string> kPropertyNames{"type",   "IN_FORMATS", "FB_ID",  "CRTC_ID", "SRC_X",
                                              "SRC_Y",  "SRC_W",      "SRC_H",  "CRTC_X",  "CRTC_Y",
                                              "CRTC_W", "CRTC_H",     "ACTIVE", "MODE_ID"};
const drm_mode_modeinfo kMonitorMode{.hdisplay = 640, .vdisplay = 480, .vrefresh = 60};

template <class T>
T* userArray(uint64_t pointer) {
    return reinterpret_cast<T*>(uintptr_t(pointer));  // NOLINT(performance-no-int-to-ptr)
}

/// As the kernel does: it always gives the count, and the items if there is room for them.
template <class T, class Count>
void giveList(const std::vector<T>& items, uint64_t pointer, Count& count) {
    if (pointer != 0 && size_t(count) >= items.size())
        std::ranges::copy(items, userArray<T>(pointer));
    count = Count(items.size());
}

std::vector<uint32_t> allFormats(const FakePlane& plane) {
    std::vector<uint32_t> formats = plane.linear;
    formats.insert(formats.end(), plane.compressedOnly.begin(), plane.compressedOnly.end());
    return formats;
}

}  // namespace

FakeCard::FakeCard(std::string driver, std::vector<FakePlane> planes, bool imports)
    : driver_(std::move(driver)),
      planes_(std::move(planes)),
      imports_(imports),
      memory_(createMemfd(size_t{64} << 20)),
      tap_([this](const Ioctl& call) { return answer(call); }) {
    // At its end the file is always readable and gives no events, so every flip is over at once.
    lseek(memory_.get(), 0, SEEK_END);
    state_[kConnector] = {{"CRTC_ID", kCrtc}};
    state_[kCrtc] = {{"ACTIVE", 1}, {"MODE_ID", 1}};
    for (uint32_t index = 0; index < planes_.size(); ++index) {
        Values& values = state_[kFirstPlane + index];
        for (const std::string& name : std::span(kPropertyNames).first(12))
            values[name] = 0;
        values["type"] = planes_[index].type;
        values["IN_FORMATS"] = kFirstPlane + index;
        values["CRTC_ID"] = planes_[index].usedByAnotherCrtc ? kOtherCrtc : index == 0 ? kCrtc : 0;
        values["FB_ID"] = values["CRTC_ID"] ? kConsole : 0;
    }
    framebufferFormats_[kConsole] = DRM_FORMAT_XRGB8888;
}

kms::Head FakeCard::head() {
    std::vector<std::string> others;
    return kms::headOnCard(std::make_shared<kms::Card>("/dev/dri/card0", Fd::duplicate(memory_.get())), {},
                           others)
        .value();
}

std::vector<uint8_t> FakeCard::inFormats(const FakePlane& plane) const {
    struct Blob {
        drm_format_modifier_blob header;
        std::array<uint32_t, 8> formats;
        std::array<drm_format_modifier, 2> modifiers;
    };
    const std::vector<uint32_t> formats = allFormats(plane);
    Blob blob{.header = {.version = FORMAT_BLOB_CURRENT,
                         .count_formats = uint32_t(formats.size()),
                         .formats_offset = offsetof(Blob, formats),
                         .count_modifiers = 2,
                         .modifiers_offset = offsetof(Blob, modifiers)}};
    std::ranges::copy(formats, blob.formats.begin());
    blob.modifiers[0] = {.formats = (1U << formats.size()) - 1,
                         .modifier = DRM_FORMAT_MOD_ARM_AFBC(AFBC_FORMAT_MOD_BLOCK_SIZE_16x16)};
    blob.modifiers[1] = {.formats = (1U << plane.linear.size()) - 1, .modifier = DRM_FORMAT_MOD_LINEAR};
    const auto* bytes = reinterpret_cast<const uint8_t*>(&blob);
    return {bytes, bytes + sizeof blob};
}

int FakeCard::answer(const Ioctl& call) {
    switch (call.request) {
        case DRM_IOCTL_VERSION: {
            auto& version = call.as<drm_version>();
            const std::vector<char> name(driver_.begin(), driver_.end());
            giveList(name, uintptr_t(version.name), version.name_len);
            giveList(name, uintptr_t(version.date), version.date_len);
            giveList(name, uintptr_t(version.desc), version.desc_len);
            return 0;
        }
        case DRM_IOCTL_MODE_ATOMIC:
            return commit(call.as<drm_mode_atomic>());
        case DRM_IOCTL_MODE_CREATEPROPBLOB:
            call.as<drm_mode_create_blob>().blob_id = nextId_++;
            return 0;
        case DRM_IOCTL_AUTH_MAGIC:
        case DRM_IOCTL_DROP_MASTER:
        case DRM_IOCTL_GEM_CLOSE:
        case DRM_IOCTL_MODE_DESTROYPROPBLOB:
        case DRM_IOCTL_MODE_RMFB:
        case DRM_IOCTL_SET_CLIENT_CAP:
        case DMA_BUF_IOCTL_SYNC:
            return 0;
        default:
            return describeObject(call);
    }
}

int FakeCard::describeObject(const Ioctl& call) {
    switch (call.request) {
        case DRM_IOCTL_MODE_GETRESOURCES: {
            auto& resources = call.as<drm_mode_card_res>();
            giveList(std::vector{kCrtc}, resources.crtc_id_ptr, resources.count_crtcs);
            giveList(std::vector{kConnector}, resources.connector_id_ptr, resources.count_connectors);
            return 0;
        }
        case DRM_IOCTL_MODE_GETCONNECTOR: {
            auto& connector = call.as<drm_mode_get_connector>();
            connector.connection = DRM_MODE_CONNECTED;
            connector.connector_type = DRM_MODE_CONNECTOR_HDMIA;
            connector.connector_type_id = 1;
            giveList(std::vector{kMonitorMode}, connector.modes_ptr, connector.count_modes);
            giveList(std::vector{kEncoder}, connector.encoders_ptr, connector.count_encoders);
            return 0;
        }
        case DRM_IOCTL_MODE_GETENCODER:
            call.as<drm_mode_get_encoder>().possible_crtcs = 1;
            return 0;
        case DRM_IOCTL_MODE_GETCRTC:
            call.as<drm_mode_crtc>().mode_valid = 1;
            call.as<drm_mode_crtc>().mode = kMonitorMode;
            return 0;
        case DRM_IOCTL_MODE_GETPLANERESOURCES: {
            std::vector<uint32_t> ids(planes_.size());
            std::ranges::generate(ids, [id = kFirstPlane]() mutable { return id++; });
            auto& resources = call.as<drm_mode_get_plane_res>();
            giveList(ids, resources.plane_id_ptr, resources.count_planes);
            return 0;
        }
        case DRM_IOCTL_MODE_GETPLANE: {
            auto& plane = call.as<drm_mode_get_plane>();
            plane.crtc_id = uint32_t(state_[plane.plane_id]["CRTC_ID"]);
            plane.possible_crtcs = 0b11;
            giveList(allFormats(planes_[plane.plane_id - kFirstPlane]), plane.format_type_ptr,
                     plane.count_format_types);
            return 0;
        }
        case DRM_IOCTL_MODE_OBJ_GETPROPERTIES: {
            auto& request = call.as<drm_mode_obj_get_properties>();
            std::vector<uint32_t> ids;
            std::vector<uint64_t> values;
            for (const auto& [name, value] : state_[request.obj_id]) {
                ids.push_back(uint32_t(std::ranges::find(kPropertyNames, name) - kPropertyNames.begin()) + 1);
                values.push_back(value);
            }
            uint32_t room = request.count_props;
            giveList(ids, request.props_ptr, room);
            giveList(values, request.prop_values_ptr, request.count_props);
            return 0;
        }
        case DRM_IOCTL_MODE_GETPROPERTY: {
            auto& property = call.as<drm_mode_get_property>();
            kPropertyNames.at(property.prop_id - 1).copy(property.name, sizeof property.name - 1);
            return 0;
        }
        case DRM_IOCTL_MODE_GETPROPBLOB: {
            auto& blob = call.as<drm_mode_get_blob>();
            giveList(inFormats(planes_.at(blob.blob_id - kFirstPlane)), blob.data, blob.length);
            return 0;
        }
        default:
            return manageMemory(call);
    }
}

int FakeCard::manageMemory(const Ioctl& call) {
    switch (call.request) {
        case DRM_IOCTL_PRIME_FD_TO_HANDLE:
            call.as<drm_prime_handle>().handle = nextId_++;
            return imports_ ? 0 : EINVAL;
        case DRM_IOCTL_MODE_CREATE_DUMB: {
            auto& dumb = call.as<drm_mode_create_dumb>();
            dumb.handle = nextId_++;
            dumb.size = roundUp(size_t{dumb.width} * dumb.height * dumb.bpp / 8, pageSize());
            dumbOffsets_[dumb.handle] = std::exchange(memoryUsed_, memoryUsed_ + dumb.size);
            return 0;
        }
        case DRM_IOCTL_MODE_MAP_DUMB:
            call.as<drm_mode_map_dumb>().offset = dumbOffsets_.at(call.as<drm_mode_map_dumb>().handle);
            return 0;
        case DRM_IOCTL_MODE_ADDFB2: {
            auto& framebuffer = call.as<drm_mode_fb_cmd2>();
            framebuffer.fb_id = nextId_++;
            framebufferFormats_[framebuffer.fb_id] = framebuffer.pixel_format;
            return 0;
        }
        default:
            return call.forward();
    }
}

int FakeCard::commit(const drm_mode_atomic& request) {
    std::map<uint32_t, Values> next = state_;
    const uint32_t* property = userArray<uint32_t>(request.props_ptr);
    const uint64_t* value = userArray<uint64_t>(request.prop_values_ptr);
    for (uint32_t object = 0; object < request.count_objs; ++object)
        for (uint32_t left = userArray<uint32_t>(request.count_props_ptr)[object]; left > 0; --left)
            next.at(userArray<uint32_t>(request.objs_ptr)[object]).at(kPropertyNames.at(*property++ - 1)) =
                *value++;

    for (uint32_t index = 0; index < planes_.size(); ++index) {
        Values& plane = next[kFirstPlane + index];
        if ((plane["FB_ID"] == 0) != (plane["CRTC_ID"] == 0))
            return EINVAL;
        if (plane["FB_ID"] == 0)
            continue;
        const bool scaled =
            plane["SRC_W"] >> 16 != plane["CRTC_W"] || plane["SRC_H"] >> 16 != plane["CRTC_H"];
        if (std::ranges::count(planes_[index].linear, framebufferFormats_.at(plane["FB_ID"])) == 0 ||
            (scaled && !planes_[index].scales))
            return EINVAL;
    }
    if (!(request.flags & DRM_MODE_ATOMIC_TEST_ONLY)) {
        for (auto& [object, values] : next)
            state_[object] = std::move(values);
        onCommit();
    }
    return 0;
}

}  // namespace framelane::test
