// SPDX-License-Identifier: MIT
#include "site.h"

#include <fmt/format.h>

#include <charconv>
#include <deque>

#include "json.h"
#include "page.h"

namespace framelane::view {
namespace {

constexpr unsigned kNoContent = 204;
constexpr unsigned kNotFound = 404;
constexpr unsigned kNotAcceptable = 406;
constexpr unsigned kUnavailable = 503;

/// The page asks again after this time, with the streams that have come into sight meanwhile.
constexpr int kPageWaitMs = 1000;
constexpr int kSnapshotWaitMs = 5000;

HttpReply pageReply() {
    static const std::string kPolicy = fmt::format(
        "default-src 'none'; script-src 'sha256-{}'; style-src 'sha256-{}'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'",
        base64Digest(kPageScript), base64Digest(kPageStyle));
    return {.mediaType = "text/html; charset=utf-8",
            .headers = {{"Content-Security-Policy", kPolicy}},
            .parts = {kPage}};
}

Json textOrNull(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

Json figuresJson(const Figures& figures) {
    const std::optional<VideoFormat>& format = figures.format;
    return {
        {"name", figures.name},
        {"kind", format ? Json(toString(kindOf(format->pixels))) : Json()},
        {"format", format ? Json(toString(format->pixels)) : Json()},
        {"width", format ? Json(format->width) : Json()},
        {"height", format ? Json(format->height) : Json()},
        {"rate", format && format->rate.num > 0 ? Json(double(format->rate.num) / format->rate.den) : Json()},
        {"signal", figures.signal},
        {"problem", textOrNull(figures.problem)},
        {"fps", figures.framesPerSecond},
        {"dropped", figures.dropped},
        {"age_p50_us", figures.ageUs},
        {"bottleneck", textOrNull(figures.bottleneck)},
        {"subscribers", figures.subscribers ? Json(*figures.subscribers) : Json()}};
}

/// The capture time in seconds since 1970, as mjpg-streamer gives it.
void appendTimestamp(std::string& text, const Picture& picture) {
    const int64_t nanoseconds = std::max<int64_t>(picture.capturedNs, 0);
    fmt::format_to(std::back_inserter(text), "{}.{:06}", nanoseconds / kSecondNs,
                   nanoseconds % kSecondNs / 1000);
}

/// The endless body of an MJPEG URL. Each part is the newest picture at the time when the client is ready.
class MjpegBody {
public:
    MjpegBody(Viewer viewer, const std::string& boundary)
        : viewer_(std::move(viewer)), delimiter_("\r\n--" + boundary + "\r\n") {
        unsent_.back() = std::string_view(delimiter_).substr(2);
    }
    MjpegBody(const MjpegBody&) = delete;
    MjpegBody& operator=(const MjpegBody&) = delete;

    size_t read(std::span<char> buffer) {
        if (unsent_.back().empty() && !nextPart())
            return 0;
        size_t size = 0;
        for (std::string_view& piece : unsent_) {
            const size_t copied = piece.copy(buffer.data() + size, buffer.size() - size);
            piece.remove_prefix(copied);
            size += copied;
        }
        return size;
    }

private:
    bool nextPart() {
        if (!viewer_.next(-1) || !viewer_.interests().front().picture->jpeg)
            return false;
        const Picture& picture = *viewer_.interests().front().picture;
        headers_.clear();
        fmt::format_to(std::back_inserter(headers_),
                       "Content-Type: image/jpeg\r\nContent-Length: {}\r\nX-Sequence: {}\r\nX-Timestamp: ",
                       picture.size, picture.sequence);
        appendTimestamp(headers_, picture);
        headers_ += "\r\n\r\n";
        // Browsers show a part only once they have the delimiter after it, so that goes out at once.
        unsent_ = {headers_, picture.bytes(), delimiter_};
        return true;
    }

    Viewer viewer_;
    const std::string delimiter_;
    std::string headers_;
    std::array<std::string_view, 3> unsent_{};
};

}  // namespace

Site::Site(const SiteOptions& options, Gallery& gallery, StageContext& context)
    : gallery_(gallery), context_(context) {
    Listener listener = Listener::open(options.listen);
    const std::string token = loadToken(options.tokenFile);
    std::optional<TlsIdentity> identity;
    if (!options.certificate.empty())
        identity = TlsIdentity::load(options.certificate, options.privateKey);
    else if (!listener.loopback)
        identity = TlsIdentity::selfSigned();
    server_.emplace(std::move(listener.socket), token, identity,
                    [this](const HttpRequest& request) { return answer(request); });

    for (const std::string& authority : listener.authorities)
        context.notify(EventKind::Connected,
                       fmt::format("open {}://{}/?token={}", identity ? "https" : "http", authority, token));
    if (identity && options.certificate.empty())
        context.notify(EventKind::Connected,
                       "the certificate is self-signed, so browsers will warn; its SHA-256 fingerprint is " +
                           identity->fingerprint());
}

HttpReply Site::answer(const HttpRequest& request) {
    const std::string& path = request.path;
    if (path == "/")
        return pageReply();
    if (path == "/streams.json")
        return figures();
    if (path == "/pictures")
        return newPictures(request);

    const size_t dot = path.rfind('.');
    const std::string ending = path.starts_with('/') && dot != std::string::npos ? path.substr(dot) : "";
    if (ending != ".jpg" && ending != ".mjpg" && ending != ".mjpeg")
        return HttpReply::text(kNotFound, "The paths are /, /streams.json, /STREAM.mjpg and /STREAM.jpg.");
    std::shared_ptr<Channel> channel = gallery_.find(path.substr(1, dot - 1));
    if (!channel)
        return HttpReply::text(kNotFound, "There is no such stream. /streams.json lists them.");
    Viewer viewer(request.socket, {{std::move(channel)}});
    return ending == ".jpg" ? snapshot(std::move(viewer)) : mjpeg(std::move(viewer));
}

HttpReply Site::figures() {
    Json streams = Json::array();
    for (const Figures& figures : gallery_.figures())
        streams.push_back(figuresJson(figures));
    HttpReply reply = HttpReply::text(200, jsonText(streams));
    reply.mediaType = "application/json";
    return reply;
}

/// The page gets all its pictures through this one request, which it repeats. An MJPEG URL for each stream
/// would stall at the six connections that a browser allows, and could not tell it when a picture is late.
/// Each argument `after=ID:STREAM` asks for a picture other than ID. The reply is a form with a file for each
/// picture, whose field is the argument's position and whose name is the new ID.
HttpReply Site::newPictures(const HttpRequest& request) {
    constexpr size_t kMaxStreams = 256;
    std::vector<Viewer::Interest> interests;
    for (const auto& [key, value] : request.arguments) {
        if (key != "after" || interests.size() == kMaxStreams)
            continue;
        Viewer::Interest& interest =
            interests.emplace_back(Viewer::Interest{gallery_.find(value.substr(value.find(':') + 1))});
        std::from_chars(value.data(), value.data() + value.size(), interest.seen);
    }
    struct Form {
        Viewer viewer;
        std::deque<std::string> texts{};
    };
    const auto form = std::make_shared<Form>(Form{Viewer(request.socket, std::move(interests))});
    if (!form->viewer.next(kPageWaitMs))
        return {.status = kNoContent};

    HttpReply reply{.mediaType = "multipart/form-data; boundary=" + boundary_, .owner = form};
    for (size_t index = 0; index < form->viewer.interests().size(); ++index) {
        const std::shared_ptr<const Picture>& picture = form->viewer.interests()[index].picture;
        if (!picture)
            continue;
        const std::string& headers =
            form->texts.emplace_back(fmt::format("--{}\r\nContent-Disposition: form-data; name=\"{}\"; "
                                                 "filename=\"{}\"\r\nContent-Type: {}\r\n\r\n",
                                                 boundary_, index, picture->id, picture->mediaType()));
        reply.parts.insert(reply.parts.end(), {headers, picture->bytes(), "\r\n"});
        context_.countIo(picture->size);
    }
    reply.parts.push_back(form->texts.emplace_back("--" + boundary_ + "--\r\n"));
    return reply;
}

HttpReply Site::snapshot(Viewer viewer) {
    const bool found = viewer.next(kSnapshotWaitMs);
    const Viewer::Interest& interest = viewer.interests().front();
    if (!found) {
        const std::string problem = interest.channel->problem();
        return HttpReply::text(kUnavailable, problem.empty() ? "No signal." : "No picture: " + problem + ".");
    }
    const Picture& picture = *interest.picture;
    if (!picture.jpeg)
        return HttpReply::text(kNotAcceptable, "This stream is not video. The page shows it.");
    context_.countIo(picture.size);
    std::string timestamp;
    appendTimestamp(timestamp, picture);
    return {.mediaType = picture.mediaType(),
            .headers = {{"X-Sequence", std::to_string(picture.sequence)}, {"X-Timestamp", timestamp}},
            .parts = {picture.bytes()},
            .owner = interest.picture};
}

HttpReply Site::mjpeg(Viewer viewer) {
    return {.mediaType = "multipart/x-mixed-replace;boundary=" + boundary_,
            .stream = [this, body = std::make_shared<MjpegBody>(std::move(viewer), boundary_)](
                          std::span<char> buffer) {
                const size_t size = body->read(buffer);
                context_.countIo(size);
                return size;
            }};
}

}  // namespace framelane::view
