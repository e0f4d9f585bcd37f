// SPDX-License-Identifier: MIT
// What `convert` is asked to do, resolved for one input format. Every back end starts from this.
#pragma once

#include "kernels/colour_transform.h"
#include "kernels/formats.h"
#include "kernels/orientation.h"

#include <array>
#include <optional>

namespace framelane::kernels {

enum class Fit : uint8_t { Stretch, Letterbox, Fill };
/// Where a letterbox's picture lies in the output, and which part of the input `Fill` keeps.
enum class Align : uint8_t { Centre, TopLeft };
/// `Default` is `Area` along an axis that shrinks, and `Bilinear` along one that grows.
enum class Filter : uint8_t { Default, Area, Bilinear, Nearest };

/// The stage's properties. What is left unset stays as the input has it, except that one side of the size
/// follows the other.
struct ConvertOptions {
    std::optional<PixelFormat> format;
    std::optional<int> width;
    std::optional<int> height;
    std::optional<Rect> crop;
    Fit fit = Fit::Stretch;
    int pad = 0;
    Filter filter = Filter::Default;
    Matrix matrix = Matrix::Unspecified;
    Range range = Range::Unspecified;
    std::array<double, 3> mean{0, 0, 0};
    std::array<double, 3> std{1, 1, 1};
    Align align = Align::Centre;
    int black = 0;  ///< In the code values of a Bayer input.
    std::array<double, 3> gains{1, 1, 1};
    Turn turn{};
    /// With a table, these two only say what the table yields.
    Transfer transfer = Transfer::Unspecified;
    Primaries primaries = Primaries::Unspecified;
    std::shared_ptr<const ColourTable> table{};
};

enum class ConversionKind : uint8_t {
    None,     ///< The input frame is the output.
    View,     ///< The output is the input's memory, cropped to `source`.
    Compute,  ///< New pixels are computed.
};

/// Where the samples of one grid lie along one axis: sample `i` is centred at `i * pitch + halfPixels / 2` in
/// a picture of `length` pixels.
struct Sampling {
    int pitch = 1;
    int halfPixels = 1;
    int length = 0;
    bool swapsFields = false;  ///< Sample 0 belongs to the field of the picture's second row.

    bool operator==(const Sampling&) const = default;
};

struct Conversion {
    ConvertOptions options;
    VideoFormat input;  ///< With its colour resolved.
    VideoFormat
        output;    ///< With its colour resolved, unless `kind` is `None`: then it is the input as given.
    Rect source;   ///< The input pixels that are shown.
    Rect picture;  ///< Where they go, on whole chroma samples. The rest is bars.
    ConversionKind kind = ConversionKind::Compute;

    /// What happens to `source` on its way to `picture`, besides scaling.
    Turn turn{};
    /// Null if colours need only an affine map.
    std::shared_ptr<const ColourTransform> transform{};
    /// By axis and then by grid, if the output's samples are not where its format and `picture` put them.
    /// Only a part of a larger conversion has this. makeTaps() obeys it, and a loop with weights of its own
    /// cannot.
    std::optional<std::array<std::array<Sampling, 2>, 2>> sampling{};

    /// The picture's size along the input's axes.
    Rect unturnedSize() const {
        return turn.transposes ? Rect{0, 0, picture.height, picture.width}
                               : Rect{0, 0, picture.width, picture.height};
    }
    bool scales() const {
        return source.width != unturnedSize().width || source.height != unturnedSize().height;
    }
    bool hasBars() const { return picture.width != output.width || picture.height != output.height; }
};

/// Throws BadInput if new pixels cannot be computed from this input, or in that format. A plan that passes
/// frames on as they are has not been checked for this.
void checkComputable(const VideoFormat& input, PixelFormat output);

/// The cheapest way to carry out a conversion whose other members are settled.
ConversionKind kindNeeded(const Conversion& conversion);

/// Throws BadInput, naming the format, size or property that cannot be done.
Conversion planConversion(const VideoFormat& input, const ConvertOptions& options);

}  // namespace framelane::kernels
