// SPDX-License-Identifier: MIT
#include "v4l2/mode_choice.h"

#include <fmt/format.h>
#include <framelane/error.h>

#include <algorithm>
#include <tuple>

#include "kernels/formats.h"
#include "v4l2/formats.h"

namespace framelane::v4l2 {
namespace {

constexpr Fraction kSlowestSmoothRate{24, 1};
constexpr Fraction kUsualCameraRate{30, 1};

bool slowerThan(Fraction rate, Fraction other) {
    return framesPerSecond(rate) < framesPerSecond(other) && !sameRate(rate, other);
}

bool sameSize(const VideoFormat& a, const VideoFormat& b) {
    return a.width == b.width && a.height == b.height;
}

std::string modeText(const VideoFormat& mode) {
    return fmt::format("{} at {}x{}", toString(mode.pixels), mode.width, mode.height);
}

std::string fpsText(Fraction rate) {
    return fmt::format("{:.5g}", framesPerSecond(rate));
}

std::string ratesText(const CaptureMode& offer) {
    if (offer.rates.empty())
        return fpsText(offer.minRate) + " to " + fpsText(offer.maxRate);
    std::vector<std::string> rates;
    std::ranges::transform(offer.rates, std::back_inserter(rates), fpsText);
    return fmt::to_string(fmt::join(rates, ", "));
}

/// Returns the slowest rate that reaches `target`, or else the fastest.
Fraction nearestRate(const CaptureMode& offer, Fraction target) {
    if (offer.maxRate.num == 0 || target.num == 0)
        return {};
    if (slowerThan(offer.maxRate, target))
        return offer.maxRate;
    if (offer.rates.empty())
        return slowerThan(target, offer.minRate) ? offer.minRate : target;
    return std::ranges::min(offer.rates, {}, [&](Fraction rate) {
        return std::pair(slowerThan(rate, target), std::abs(framesPerSecond(rate) - framesPerSecond(target)));
    });
}

class ModeRanking {
public:
    ModeRanking(std::span<const CaptureMode> offers, const ModeQuery& query)
        : offers_(offers), query_(query), asked_(query.settings), plain_(query.found) {
        plain_.pixels = asked_.format.value_or(plain_.pixels);
        plain_.width = asked_.width.value_or(plain_.width);
        plain_.height = asked_.height.value_or(plain_.height);

        // A slow rate is the user's choice only if its mode has a faster one. Otherwise the mode forced it.
        const CaptureMode* found = offerOf(query.found);
        const bool forced = !query.running && found && sameRate(found->maxRate, query.found.rate) &&
                            slowerThan(query.found.rate, kSlowestSmoothRate);
        target_ = asked_.fps.value_or(forced ? kUsualCameraRate : query.found.rate);

        for (const CaptureMode& offer : offers) {
            // A format that `convert` cannot read is never chosen on the user's behalf.
            if (offer.pixels == plain_.pixels || offer.pixels == PixelFormat::Mjpeg ||
                kernels::formatInfo(offer.pixels).model != kernels::Model::Opaque)
                ranked_.push_back({.pixels = offer.pixels,
                                   .width = offer.maxWidth,
                                   .height = offer.maxHeight,
                                   .rate = nearestRate(offer, target_)});
        }
        std::ranges::stable_sort(ranked_, {}, [&](const VideoFormat& mode) { return cost(mode); });
    }

    std::optional<ModeChoice> choose() const {
        // With nothing asked, a mode that works may be deliberate. Its size stays, and so does its format,
        // unless a later stage hides that from the user.
        const bool keepsSize =
            !asked_.format && !asked_.width && !asked_.height && !asked_.fps && query_.accepts(query_.found);
        const bool keepsFormat = keepsSize && passesAnyFormat();
        const auto allowed = [&](const VideoFormat& mode) {
            return asAsked(mode) && (!asked_.fps || reachesTarget(mode)) &&
                   (!keepsSize || sameSize(mode, plain_)) && (!keepsFormat || mode.pixels == plain_.pixels);
        };
        const VideoFormat* best = bestAccepted(allowed);
        if (!best) {
            const auto refused = std::ranges::find_if(ranked_, allowed);
            return refused == ranked_.end() ? std::nullopt : std::optional(ModeChoice{*refused});
        }

        ModeChoice choice{.mode = *best};
        choice.changed =
            best->pixels != plain_.pixels || (!sameSize(*best, plain_) && !asked_.width && !asked_.height);
        choice.ideal = !choice.changed && !fallsShort(*best);
        if (choice.changed)
            choice.notices.push_back(
                fmt::format("{} captures {}, as {}", asked_.device, modeText(*best), whyChanged(*best)));
        if (fallsShort(*best)) {
            const std::string faster = modesThatReachTarget(*best);
            if (!faster.empty() || slowerThan(best->rate, query_.found.rate))
                choice.notices.push_back(fmt::format("{} captures {} at only {} fps, not {}{}", asked_.device,
                                                     modeText(*best), fpsText(best->rate), fpsText(target_),
                                                     faster));
        }
        return choice;
    }

    void checkRate() const {
        const auto nearest = std::ranges::find_if(ranked_, [&](const auto& mode) { return asAsked(mode); });
        if (nearest == ranked_.end())
            return;
        const VideoFormat& mode = offerOf(plain_) ? plain_ : *nearest;
        const std::string others = modesThatReachTarget(mode);
        throw Error(
            ErrorCode::BadInput,
            fmt::format("{} cannot capture {} and {} fps", asked_.device, modeText(mode), fpsText(target_)),
            fmt::format("it offers {} fps there{}", ratesText(*offerOf(mode)),
                        others.empty() ? "; try: v4l2 ! rate fps=" + fpsText(target_) : others));
    }

private:
    /// The members are in order of importance.
    using Cost = std::tuple<double, bool, int64_t, bool, bool>;

    Cost cost(const VideoFormat& mode) const {
        const int64_t growth = int64_t{mode.width} * mode.height - int64_t{plain_.width} * plain_.height;
        return {fallsShort(mode) ? framesPerSecond(target_) - framesPerSecond(mode.rate) : 0, growth > 0,
                sameSize(mode, plain_) ? -1 : std::abs(growth), mode.pixels != plain_.pixels,
                kindOf(mode.pixels) == StreamKind::CodedVideo};
    }

    bool fallsShort(const VideoFormat& mode) const {
        return mode.rate.num != 0 && slowerThan(mode.rate, target_);
    }

    /// A rate that the user gave must be met exactly.
    bool reachesTarget(const VideoFormat& mode) const {
        return asked_.fps ? mode.rate.num == 0 || sameRate(mode.rate, target_) : !fallsShort(mode);
    }

    bool asAsked(const VideoFormat& mode) const {
        return asked_.format.value_or(mode.pixels) == mode.pixels &&
               asked_.width.value_or(mode.width) == mode.width &&
               asked_.height.value_or(mode.height) == mode.height;
    }

    /// True if the frames go to a file, another process or the user's own code as they are.
    bool passesAnyFormat() const {
        VideoFormat unknown = query_.found;
        unknown.pixels = PixelFormat{fourcc('?', '?', '?', '?')};
        return query_.accepts(unknown);
    }

    const CaptureMode* offerOf(const VideoFormat& mode) const {
        const auto offer = std::ranges::find_if(offers_, [&](const CaptureMode& each) {
            return each.pixels == mode.pixels && each.maxWidth == mode.width && each.maxHeight == mode.height;
        });
        return offer == offers_.end() ? nullptr : &*offer;
    }

    const VideoFormat* bestAccepted(const std::function<bool(const VideoFormat&)>& allowed) const {
        const auto best = std::ranges::find_if(
            ranked_, [&](const VideoFormat& mode) { return allowed(mode) && query_.accepts(mode); });
        return best == ranked_.end() ? nullptr : &*best;
    }

    std::string whyChanged(const VideoFormat& chosen) const {
        VideoFormat rejected = plain_;
        if (asked_.width || asked_.height) {
            rejected.width = chosen.width;
            rejected.height = chosen.height;
        }
        const CaptureMode* offer = offerOf(rejected);
        if (!offer)
            return "it does not offer " + modeText(rejected);
        if (!query_.accepts(rejected))
            return "a later stage does not take " + modeText(rejected);
        return fmt::format("it offers {} only at {} fps, not {}", modeText(rejected), ratesText(*offer),
                           fpsText(target_));
    }

    /// Names the best mode of the same format and the best of any other. The text starts with a separator.
    std::string modesThatReachTarget(const VideoFormat& slow) const {
        std::vector<std::string> modes;
        for (const bool sameFormat : {true, false}) {
            const VideoFormat* mode = bestAccepted([&](const VideoFormat& each) {
                return reachesTarget(each) && (each.pixels == slow.pixels) == sameFormat;
            });
            if (mode)
                modes.push_back(fmt::format("format={} width={} height={}", toString(mode->pixels),
                                            mode->width, mode->height));
        }
        return modes.empty()
                   ? ""
                   : fmt::format("; for {} fps, use {}", fpsText(target_), fmt::join(modes, ", or "));
    }

    std::span<const CaptureMode> offers_;
    const ModeQuery& query_;
    const Settings& asked_;
    VideoFormat plain_;  ///< The mode that was found, with only what the user asked for changed.
    Fraction target_;
    std::vector<VideoFormat> ranked_;  ///< The best first.
};

}  // namespace

std::optional<ModeChoice> chooseMode(std::span<const CaptureMode> offers, const ModeQuery& query) {
    return ModeRanking(offers, query).choose();
}

void checkRateIsOffered(std::span<const CaptureMode> offers, const ModeQuery& query) {
    if (!query.settings.fps)
        return;
    if (const ModeRanking ranking(offers, query); !ranking.choose())
        ranking.checkRate();
}

}  // namespace framelane::v4l2
