// SPDX-License-Identifier: MIT
#include "v4l2/negotiation.h"

#include "v4l2/mode.h"
#include "v4l2/mode_choice.h"
#include "v4l2/offers.h"

namespace framelane::v4l2 {
namespace {

/// A camera lists its sizes. A receiver or a scaler does not, and is asked about the one size that is wanted.
void addOffers(const Device& device, uint32_t fourcc, const Signal& signal, const ModeQuery& query,
               std::vector<CaptureMode>& offers) {
    const std::vector<CaptureMode> listed = offeredModes(device, fourcc);
    const CaptureMode& first = listed.front();
    if (!signal.dictatesMode() && first.minWidth == first.maxWidth && first.minHeight == first.maxHeight) {
        offers.insert(offers.end(), listed.begin(), listed.end());
        return;
    }
    Settings trial = query.settings;
    trial.format = first.pixels;
    const int width = trial.width.value_or(query.found.width);
    const int height = trial.height.value_or(query.found.height);
    if (!signal.dictatesMode()) {
        trial.width = width;
        trial.height = height;
    }
    if (canCapture(device, trial))
        offers.push_back({first.pixels, width, width, height, height});
}

}  // namespace

Negotiated negotiateMode(const Device& device, const Settings& settings, const Signal& signal,
                         const std::optional<VideoFormat>& running,
                         const std::function<bool(const VideoFormat&)>& accepts) {
    ModeQuery query{settings, currentFormat(device, settings), running.has_value(), accepts};
    if (running && signal.dictatesMode())
        query.found.pixels = running->pixels;
    else if (running)
        query.found = *running;

    // Listing every mode can take thousands of calls, so the likely formats are tried alone first.
    std::vector<CaptureMode> offers;
    std::optional<ModeChoice> choice;
    const std::vector<uint32_t> fourccs = offeredFourccs(device);
    for (const bool likely : {true, false}) {
        for (const uint32_t fourcc : fourccs) {
            const PixelFormat pixels = pixelFormatOf(fourcc);
            if ((pixels == query.found.pixels || pixels == settings.format) == likely)
                addOffers(device, fourcc, signal, query, offers);
        }
        choice = chooseMode(offers, query);
        if (choice && choice->ideal)
            break;
    }

    Negotiated result{settings};
    // Setting a format resets the rate of a USB camera.
    result.settings.preferredRate = query.found.rate;
    if (!choice) {
        checkRateIsOffered(offers, query);
        return result;
    }
    result.settings.format = choice->mode.pixels;
    if (!signal.dictatesMode()) {
        result.settings.width = choice->mode.width;
        result.settings.height = choice->mode.height;
    }
    if (choice->mode.rate.num != 0)
        result.settings.preferredRate = choice->mode.rate;
    result.chosen = choice->changed;
    result.notices = std::move(choice->notices);
    return result;
}

}  // namespace framelane::v4l2
