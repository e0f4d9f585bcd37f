// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/stage_context.h>

#include "gallery.h"
#include "http_server.h"
#include "listener.h"

namespace framelane::view {

struct SiteOptions {
    ListenAddress listen{};
    std::string tokenFile{};
    std::string certificate{};
    std::string privateKey{};
};

/// Serves a gallery's page, figures and pictures until it is destroyed. docs/view.md lists the paths.
class Site {
public:
    /// Starts to listen, and reports the URL as an event. The gallery and the context must outlive it.
    Site(const SiteOptions& options, Gallery& gallery, StageContext& context);

private:
    HttpReply answer(const HttpRequest& request);
    HttpReply figures();
    HttpReply newPictures(const HttpRequest& request);
    HttpReply snapshot(Viewer viewer);
    HttpReply mjpeg(Viewer viewer);

    Gallery& gallery_;
    StageContext& context_;
    /// It is random, so that no picture or attachment can contain it.
    const std::string boundary_ = randomText();
    std::optional<HttpServer> server_;  ///< Last, because its threads use all the rest.
};

}  // namespace framelane::view
