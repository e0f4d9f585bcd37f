// SPDX-License-Identifier: MIT
#include "compute/mjpeg/decoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <csetjmp>
#include <cstdio>
#include <memory_resource>
#include <vector>

// These need <cstdio> before them, and jerror.h needs jpeglib.h.
#include <jpeglib.h>

#include <jerror.h>

namespace framelane::compute::mjpeg {
namespace {

/// Encoders write about ten. Each costs a pass over the whole picture, however few bytes it has.
constexpr int kMostScans = 64;
/// What libjpeg needs for a picture of one scan, several times over.
constexpr size_t kArenaBytes = size_t{128} << 10;
/// A component has up to four blocks above each other.
constexpr int kMostRowsAtOnce = MAX_SAMP_FACTOR * DCTSIZE;

/// Leaves out what comes before the start marker, and the zeros that fill a buffer up. Those would decode
/// as pixels, and so hide that a picture was cut short.
std::span<const uint8_t> withoutPadding(std::span<const uint8_t> bytes) {
    constexpr std::array<uint8_t, 2> kStart{0xff, 0xd8};
    auto end = bytes.end();
    while (end != bytes.begin() && end[-1] == 0)
        --end;
    return {std::search(bytes.begin(), end, kStart.begin(), kStart.end()), end};
}

/// The number of rows and columns to which a block of the component is decoded.
int blockSide(const jpeg_component_info& component) {
#if JPEG_LIB_VERSION >= 70
    return component.DCT_v_scaled_size;
#else
    return component.DCT_scaled_size;
#endif
}

int columnsInUnit(const jpeg_component_info& component) {
    return component.h_samp_factor * blockSide(component);
}

int rowsInUnit(const jpeg_component_info& component) {
    return component.v_samp_factor * blockSide(component);
}

/// Returns the format that has the picture's planes as they are decoded, if there is one.
std::optional<PixelFormat> planarFormat(const jpeg_decompress_struct& jpeg) {
    if (jpeg.jpeg_color_space == JCS_GRAYSCALE)
        return PixelFormat::Gray8;
    if (jpeg.jpeg_color_space != JCS_YCbCr)
        return std::nullopt;
    const std::span<const jpeg_component_info> components(jpeg.comp_info, 3);
    for (const PixelFormat format : {PixelFormat::I420, PixelFormat::I422, PixelFormat::I444}) {
        const kernels::FormatInfo info = kernels::formatInfo(format);
        if (std::ranges::all_of(components.subspan(1), [&](const jpeg_component_info& chroma) {
                return columnsInUnit(chroma) << info.chromaShiftX == columnsInUnit(components[0]) &&
                       rowsInUnit(chroma) << info.chromaShiftY == rowsInUnit(components[0]);
            }))
            return format;
    }
    return std::nullopt;
}

}  // namespace

class Decoder::Impl {
public:
    Impl(int width, int height) : width_(width), height_(height), spareRow_(size_t(width) + kPitchAlignment) {
        jpeg_.client_data = this;
        jpeg_.err = jpeg_std_error(&errors_);
        errors_.error_exit = [](j_common_ptr jpeg) { of(jpeg).failAsLibraryDid(); };
        errors_.emit_message = [](j_common_ptr jpeg, int level) {
            if (level < 0 && !of(jpeg).warningIsHarmless())
                of(jpeg).failAsLibraryDid();
        };
        if (!attempt([&] { jpeg_create_decompress(&jpeg_); }))
            throw std::bad_alloc();
        progress_.progress_monitor = [](j_common_ptr jpeg) {
            if (Impl& self = of(jpeg); self.jpeg_.input_scan_number > kMostScans)
                self.fail("it has more than {} scans", kMostScans);
        };
        jpeg_.progress = &progress_;
        jpeg_.mem->alloc_small = jpeg_.mem->alloc_large = [](j_common_ptr jpeg, int /*pool*/, size_t bytes) {
            return of(jpeg).allocate(bytes);
        };
    }
    ~Impl() { jpeg_destroy_decompress(&jpeg_); }

    std::optional<PixelFormat> readHeader(std::span<const uint8_t> bytes, int reduction) {
        forgetPicture();
        bytes = withoutPadding(bytes);
        std::optional<PixelFormat> planar;
        const bool read = attempt([&] {
            if (bytes.empty())
                fail("it has no JPEG start marker");
            jpeg_mem_src(&jpeg_, bytes.data(), bytes.size());
            jpeg_read_header(&jpeg_, TRUE);
            if (int(jpeg_.image_width) != width_ || int(jpeg_.image_height) != height_)
                fail("its header says {}x{}, and the stream is {}x{}", jpeg_.image_width, jpeg_.image_height,
                     width_, height_);
            mayLackEndMarker_ = !jpeg_has_multiple_scans(&jpeg_);
            jpeg_.scale_num = 1;
            jpeg_.scale_denom = unsigned(reduction);
            jpeg_calc_output_dimensions(&jpeg_);
            planar = planarFormat(jpeg_);
        });
        if (!read)
            return std::nullopt;
        jpeg_.raw_data_out = planar ? TRUE : FALSE;
        jpeg_.out_color_space = planar ? jpeg_.jpeg_color_space : JCS_RGB;
        return planar.value_or(PixelFormat::Rgb);
    }

    bool readPixels(const kernels::OutputPlanes& planes) {
        // What follows the last block is not read, since nothing there can change the picture.
        return attempt([&] {
            jpeg_start_decompress(&jpeg_);
            for (int unit = 0; jpeg_.output_scanline < jpeg_.output_height; ++unit) {
                if (jpeg_.raw_data_out) {
                    readUnitRow(planes, unit);
                } else {
                    JSAMPROW row = planes.row(0, int(jpeg_.output_scanline));
                    jpeg_read_scanlines(&jpeg_, &row, 1);
                }
            }
        });
    }

    std::string_view problem() const { return problem_.data(); }

private:
    static Impl& of(j_common_ptr jpeg) { return *static_cast<Impl*>(jpeg->client_data); }

    /// Returns false if fail() ended `calls`. That is a longjmp, as libjpeg demands, so no object that has a
    /// destructor may live inside them.
    template <class Calls>
    bool attempt(const Calls& calls) {
        if (setjmp(failure_) != 0)  // NOLINT(cert-err52-cpp)
            return false;
        calls();
        return true;
    }

    template <class... Values>
    [[noreturn]] void fail(fmt::format_string<Values...> text, Values&&... values) {
        *fmt::format_to_n(problem_.data(), problem_.size() - 1, text, std::forward<Values>(values)...).out =
            0;
        std::longjmp(failure_, 1);  // NOLINT(cert-err52-cpp)
    }

    [[noreturn]] void failAsLibraryDid() {
        std::array<char, JMSG_LENGTH_MAX> message{};
        errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), message.data());
        fail("{}", message.data());
    }

    /// libjpeg only warns of missing data, and makes pixels up. These are the warnings that lose none.
    bool warningIsHarmless() const {
        switch (errors_.msg_code) {
            case JWRN_EXTRANEOUS_DATA:
            case JWRN_JFIF_MAJOR:
            case JWRN_NOT_SEQUENTIAL:
            case JWRN_ADOBE_XFORM:
                return true;
            case JWRN_JPEG_EOF:
                // If blocks are missing too, another warning follows.
                return mayLackEndMarker_;
            default:
                return false;
        }
    }

    void* allocate(size_t bytes) {
        constexpr size_t kVectorBytes = 64;
        try {
            return arena_.allocate((bytes / kVectorBytes + 1) * kVectorBytes, kVectorBytes);
        } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
            // A longjmp must not leave a handler.
        }
        fail("there is no memory for its tables");
    }

    /// libjpeg would keep the tables for a picture that has none. In MJPEG, such a picture means the
    /// standard's Huffman tables, which libjpeg-turbo supplies where it has no others.
    void forgetPicture() {
        jpeg_abort_decompress(&jpeg_);
        std::ranges::fill(jpeg_.quant_tbl_ptrs, nullptr);
        std::ranges::fill(jpeg_.dc_huff_tbl_ptrs, nullptr);
        std::ranges::fill(jpeg_.ac_huff_tbl_ptrs, nullptr);
        jpeg_.src = nullptr;
        mayLackEndMarker_ = false;
        arena_.release();
    }

    /// Decodes one row of minimum coded units. Their rows below the picture go to the spare row.
    void readUnitRow(const kernels::OutputPlanes& planes, int unit) {
        std::array<std::array<JSAMPROW, kMostRowsAtOnce>, 3> rows;
        std::array<JSAMPARRAY, 3> components{rows[0].data(), rows[1].data(), rows[2].data()};
        for (int plane = 0; plane < jpeg_.num_components; ++plane) {
            const jpeg_component_info& component = jpeg_.comp_info[plane];
            const int count = rowsInUnit(component);
            for (int row = 0, y = unit * count; row < count; ++row, ++y)
                rows[plane][row] =
                    y < int(component.downsampled_height) ? planes.row(plane, y) : spareRow_.data();
        }
        jpeg_read_raw_data(&jpeg_, components.data(), kMostRowsAtOnce);
    }

    int width_;
    int height_;
    std::vector<uint8_t> spareRow_;
    std::vector<std::byte> arenaMemory_{kArenaBytes};
    std::pmr::monotonic_buffer_resource arena_{arenaMemory_.data(), arenaMemory_.size()};
    jpeg_decompress_struct jpeg_{};
    jpeg_error_mgr errors_{};
    jpeg_progress_mgr progress_{};
    std::jmp_buf failure_{};
    std::array<char, JMSG_LENGTH_MAX> problem_{};
    bool mayLackEndMarker_ = false;
};

Decoder::Decoder(int width, int height) : impl_(std::make_unique<Impl>(width, height)) {}

Decoder::~Decoder() = default;

std::optional<PixelFormat> Decoder::readHeader(std::span<const uint8_t> bytes, int reduction) {
    return impl_->readHeader(bytes, reduction);
}

bool Decoder::readPixels(const kernels::OutputPlanes& planes) {
    return impl_->readPixels(planes);
}

std::string_view Decoder::problem() const {
    return impl_->problem();
}

}  // namespace framelane::compute::mjpeg
