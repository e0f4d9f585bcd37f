// SPDX-License-Identifier: MIT
// The numbers that stand for tags in files. They never change, whatever becomes of our enumerations.
#pragma once

#include <framelane/frame.h>

#include <utility>

namespace framelane::files {

template <class Tag>
using CodeRow = std::pair<Tag, uint8_t>;

// These four are ITU-T H.273's. The first row is what an unknown number reads as.
inline constexpr CodeRow<Primaries> kPrimariesCodes[] = {
    {Primaries::Unspecified, 2}, {Primaries::Bt709, 1},  {Primaries::Bt601Pal, 5},
    {Primaries::Bt601Ntsc, 6},   {Primaries::Bt2020, 9}, {Primaries::DciP3, 11}};
inline constexpr CodeRow<Transfer> kTransferCodes[] = {{Transfer::Unspecified, 2}, {Transfer::Bt709, 1},
                                                       {Transfer::Linear, 8},      {Transfer::Srgb, 13},
                                                       {Transfer::Pq, 16},         {Transfer::Hlg, 18}};
inline constexpr CodeRow<Matrix> kMatrixCodes[] = {{Matrix::Unspecified, 2},
                                                   {Matrix::Bt709, 1},
                                                   {Matrix::Bt601, 6},
                                                   {Matrix::Bt601, 5},
                                                   {Matrix::Bt2020, 9}};
inline constexpr CodeRow<Siting> kSitingCodes[] = {{Siting::Unspecified, 255},
                                                   {Siting::Left, 0},
                                                   {Siting::Center, 1},
                                                   {Siting::TopLeft, 2},
                                                   {Siting::Top, 3},
                                                   {Siting::BottomLeft, 4},
                                                   {Siting::Bottom, 5},
                                                   // H.273 has no numbers for these.
                                                   {Siting::Right, 128},
                                                   {Siting::TopRight, 129},
                                                   {Siting::BottomRight, 130}};

inline constexpr CodeRow<Range> kRangeCodes[] = {
    {Range::Unspecified, 0}, {Range::Limited, 1}, {Range::Full, 2}};
inline constexpr CodeRow<Field> kFieldCodes[] = {
    {Field::Progressive, 0}, {Field::TopFirst, 1}, {Field::BottomFirst, 2}};
inline constexpr CodeRow<Clock> kClockCodes[] = {
    {Clock::Stream, 0}, {Clock::Monotonic, 1}, {Clock::Realtime, 2}};

template <class Tag, size_t Count>
uint8_t codeOf(const CodeRow<Tag> (&rows)[Count], Tag tag) {
    for (const CodeRow<Tag>& row : rows)
        if (row.first == tag)
            return row.second;
    return rows[0].second;
}

template <class Tag, size_t Count>
Tag tagOf(const CodeRow<Tag> (&rows)[Count], int64_t code) {
    for (const CodeRow<Tag>& row : rows)
        if (row.second == code)
            return row.first;
    return rows[0].first;
}

}  // namespace framelane::files
