// SPDX-License-Identifier: MIT
#include "stages/editor_rules.h"

#include "share/session.h"

namespace framelane::stages {
namespace {

Error notInPlace(const std::string& why) {
    return {ErrorCode::BadInput, "an editor's stages must work in place, but " + why,
            "make it work in place, or read the stream and publish another: subscribe ! ... ! publish"};
}

class EditorRules : public graph::DownstreamObserver {
public:
    /// An editor may start long before its stream does, and a mistake should not wait for that.
    void checkStage(const graph::Consumer& stage, const std::string& sharedBecause) const override {
        // A stage that passes one of these on untouched, as `convert` may, does not pass both.
        for (const VideoFormat& trial :
             {VideoFormat{.pixels = PixelFormat::Nv12, .width = 1920, .height = 1080},
              VideoFormat{.pixels = PixelFormat::Rgba, .width = 1280, .height = 720}}) {
            graph::Contract contract;
            try {
                contract = stage.negotiateInputs({&trial, 1});
            } catch (const std::exception&) {
                continue;
            }
            checkContract(contract, trial, sharedBecause);
        }
    }

    void checkContract(const graph::Contract& contract, const VideoFormat& input,
                       const std::string& sharedBecause) const override {
        if (contract.flow == graph::Flow::Produce || contract.output != input)
            throw notInPlace("it makes new frames");
        if (contract.history > 0)
            throw notInPlace("it keeps past frames");
        if (contract.inputRequirements.published)
            throw notInPlace("it sends the frames elsewhere");
        if (contract.flow == graph::Flow::InPlace && !sharedBecause.empty())
            throw notInPlace("it would need a copy, as " + sharedBecause);
    }

    void branchCompleted(const Frame& frame) const override { share::Session::pass(frame); }
};

}  // namespace

const graph::DownstreamObserver& editorRules() {
    static const EditorRules kRules;
    return kRules;
}

}  // namespace framelane::stages
