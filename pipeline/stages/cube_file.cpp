// SPDX-License-Identifier: MIT
#include "stages/cube_file.h"

#include <fmt/core.h>
#include <framelane/error.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "base/whole_file.h"

namespace framelane::stages {
namespace {

using kernels::Lookup;
using kernels::Triple;

/// No table needs a larger number, and sums of these stay finite.
constexpr double kLargestCubeNumber = 1e6;
constexpr std::string_view kCubeBlanks = " \t";

struct CubeDomain {
    Triple low{0, 0, 0};
    Triple high{1, 1, 1};
};

class CubeParser {
public:
    kernels::ColourTable parse(std::string_view text) && {
        while (!text.empty()) {
            const auto end = size_t(
                std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) - text.begin());
            ++lineNumber_;
            line_ = text.substr(0, end);
            rest_ = line_.substr(0, line_.find('#'));
            readLine();
            text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
        }
        if (expectedEntries() == 0)
            throw Error(ErrorCode::BadInput, "it has neither LUT_3D_SIZE nor LUT_1D_SIZE",
                        "give a file in the .cube format");
        if (entries_ != expectedEntries())
            throw Error(ErrorCode::BadInput,
                        fmt::format("it ends after {} of its {} entries", entries_, expectedEntries()),
                        "the file is truncated; export it again");
        // DOMAIN_MIN and DOMAIN_MAX describe the input, which goes to the curves if there are any.
        place(table_.curves, curveDomain_.value_or(domain_));
        place(table_.cube, cubeDomain_.value_or(table_.curves.size != 0 ? CubeDomain{} : domain_));
        return std::move(table_);
    }

private:
    [[noreturn]] void refuse(const std::string& cause, const std::string& remedy) const {
        throw Error(ErrorCode::BadInput,
                    fmt::format("line {}, {}, {}", lineNumber_, quote(trim(line_), 60), cause), remedy);
    }

    size_t expectedEntries() const {
        const size_t side = table_.cube.size;
        return table_.curves.size + side * side * side;
    }

    std::string_view takeWord() {
        rest_.remove_prefix(std::min(rest_.find_first_not_of(kCubeBlanks), rest_.size()));
        const std::string_view word = rest_.substr(0, rest_.find_first_of(kCubeBlanks));
        rest_.remove_prefix(word.size());
        return word;
    }

    /// The rest of the line, which must be `count` numbers.
    Triple takeNumbers(int count) {
        Triple numbers{};
        bool good = true;
        for (int i = 0; i < count && good; ++i) {
            const std::optional<double> number = parseNumber(takeWord());
            good = number && std::abs(*number) <= kLargestCubeNumber;
            numbers[i] = good ? float(*number) : 0;
        }
        if (!good || !takeWord().empty())
            refuse(count == 1 ? "does not give one number" : fmt::format("does not give {} numbers", count),
                   "write numbers of at most a million with a decimal point, and put spaces or tabs between "
                   "them");
        return numbers;
    }

    void takeSize(Lookup& table, int largest) {
        const float size = takeNumbers(1)[0];
        if (size != std::floor(size) || size < 2 || size > float(largest))
            refuse(fmt::format("is not a size from 2 to {}", largest), "export a table of such a size");
        if (table.size != 0 || entries_ != 0)
            refuse("comes after the size was settled", "give each size once, before the entries");
        table.size = int(size);
    }

    CubeDomain takeRange() {
        const Triple ends = takeNumbers(2);
        return {{ends[0], ends[0], ends[0]}, {ends[1], ends[1], ends[1]}};
    }

    void readLine() {
        const std::string_view whole = rest_;
        const std::string_view word = takeWord();
        if (word.empty())
            return;
        if (std::string_view("+-.0123456789").find(word.front()) != std::string_view::npos) {
            rest_ = whole;
            return readEntry();
        }
        const std::string keyword = lowerCase(word);
        if (keyword == "lut_3d_size")
            takeSize(table_.cube, kMaxCubeSize);
        else if (keyword == "lut_1d_size")
            takeSize(table_.curves, kMaxCurveSize);
        else if (keyword == "domain_min")
            domain_.low = takeNumbers(3);
        else if (keyword == "domain_max")
            domain_.high = takeNumbers(3);
        else if (keyword == "lut_3d_input_range")
            cubeDomain_ = takeRange();
        else if (keyword == "lut_1d_input_range")
            curveDomain_ = takeRange();
        else if (keyword == "lut_in_video_range" || keyword == "lut_out_video_range")
            refuse("asks for video levels, and tables are applied to full-range RGB",
                   "export the table for full range");
        else if (!keyword.starts_with("title"))
            refuse("is neither an entry nor a keyword of the .cube format", "correct it, or put # before it");
    }

    void readEntry() {
        if (expectedEntries() == 0)
            refuse("comes before LUT_3D_SIZE or LUT_1D_SIZE", "give a file in the .cube format");
        if (entries_ == expectedEntries())
            refuse(fmt::format("is beyond the {} entries that the size calls for", entries_),
                   "correct the size");
        const Triple rgb = takeNumbers(3);
        std::vector<float>& entries =
            (entries_++ < size_t(table_.curves.size) ? table_.curves : table_.cube).entries;
        entries.insert(entries.end(), {rgb[0], rgb[1], rgb[2], 0});
    }

    static void place(Lookup& table, const CubeDomain& domain) {
        for (int c = 0; c < 3 && table.size != 0; ++c) {
            if (domain.high[c] - domain.low[c] < 1 / kLargestCubeNumber)
                throw Error(ErrorCode::BadInput,
                            fmt::format("its domain from {} to {} is empty", domain.low[c], domain.high[c]),
                            "give a minimum that is below the maximum");
            table.scale[c] = float(table.size - 1) / (domain.high[c] - domain.low[c]);
            table.offset[c] = -domain.low[c] * table.scale[c];
        }
    }

    kernels::ColourTable table_;
    CubeDomain domain_;
    std::optional<CubeDomain> curveDomain_;
    std::optional<CubeDomain> cubeDomain_;
    size_t entries_ = 0;
    size_t lineNumber_ = 0;
    std::string_view line_;
    std::string_view rest_;  ///< What is still to be read of the line, without its comment.
};

}  // namespace

kernels::ColourTable parseCube(std::string_view text) {
    return CubeParser().parse(text);
}

std::shared_ptr<const kernels::ColourTable> readCubeFile(const std::string& path) {
    const std::string text = readTextFile(path, "colour table", kMaxCubeFileMiB,
                                          "check the path; a relative one starts at the working directory");
    try {
        return std::make_shared<const kernels::ColourTable>(parseCube(text));
    } catch (const Error& error) {
        throw Error(error.code(), fmt::format("the colour table {}: {}", quote(path), error.cause()),
                    error.remedy());
    }
}

}  // namespace framelane::stages
