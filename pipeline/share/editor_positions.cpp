// SPDX-License-Identifier: MIT
#include "share/editor_positions.h"

#include <fmt/core.h>

#include "base/system.h"
#include "base/text.h"

namespace framelane::share {

Client* EditorPositions::editorAt(int64_t position) const {
    for (const std::unique_ptr<Client>& client : state_.clients)
        if (client->isAdmittedEditor() && client->position == position)
            return client.get();
    return nullptr;
}

bool EditorPositions::isRequired(int64_t position) const {
    return held_.contains(int(position)) || std::ranges::count(state_.options.editors, position) > 0;
}

int64_t EditorPositions::firstFrom(int64_t position) const {
    int64_t first = kEnd;
    const auto consider = [&](int candidate) {
        if (candidate >= position)
            first = std::min<int64_t>(first, candidate);
    };
    std::ranges::for_each(state_.options.editors, consider);
    std::ranges::for_each(held_, consider);
    for (const std::unique_ptr<Client>& client : state_.clients)
        if (client->isAdmittedEditor())
            consider(client->position);
    return first;
}

std::vector<int> EditorPositions::absent() const {
    std::vector<int> positions;
    for (int64_t position = firstFrom(INT64_MIN); position != kEnd; position = firstFrom(position + 1))
        if (!editorAt(position))
            positions.push_back(int(position));
    return positions;
}

void EditorPositions::checkFree(const Client& editor) const {
    if (const Client* other = editorAt(editor.position))
        throw Error(ErrorCode::Failed,
                    fmt::format("position {} is taken, by {} (pid {})", editor.position, other->name,
                                other->peer.pid),
                    "stop that editor, or choose another position");
    if (held_.size() >= kMaxSubscribers && !held_.contains(editor.position))
        throw Error(ErrorCode::Failed,
                    fmt::format("it has {} required positions, which is the limit", kMaxSubscribers),
                    "take one of those, which `framelane streams` lists");
}

void EditorPositions::keepMarksIn(const std::string& directory) {
    if (!marks_) {
        held_ = inherited_ = marks_.emplace(directory, state_.name).read();
        inheritedAtNs_ = monotonicNs();
    }
    for (const int position : held_)
        mark(position);
}

void EditorPositions::warnOfInherited() {
    constexpr int64_t kTimeToReturnNs = 2'000'000'000;
    if (inherited_.empty() || monotonicNs() - inheritedAtNs_ < kTimeToReturnNs)
        return;
    for (const int position : std::exchange(inherited_, {}))
        state_.pendingWarnings.push_back(
            fmt::format("{} had an editor before this start, so readers get nothing until an editor takes "
                        "position {}; to free it, run one with optional=true",
                        quote(state_.name), position));
}

void EditorPositions::onStreamEnd() {
    if (marks_ && !state_.run.options().share.supervised)
        for (const int position : held_)
            marks_->remove(position);
    marks_.reset();
}

void EditorPositions::hold(int position) {
    if (held_.insert(position).second)
        mark(position);
}

void EditorPositions::release(int position) {
    held_.erase(position);
    if (marks_)
        marks_->remove(position);
}

void EditorPositions::mark(int position) {
    // If the directory has gone, the marks are written when it is made again.
    if (const int number = marks_ ? marks_->add(position) : 0; number != 0 && number != ENOENT)
        state_.pendingWarnings.push_back(oneLine(systemError(
            ErrorCode::Failed, fmt::format("cannot keep position {} required across a restart", position),
            number, "list it in `editors`")));
}

void EditorPositions::onAdmitted(const Client& editor) {
    inherited_.erase(editor.position);
    if (editor.optional)
        release(editor.position);
}

void EditorPositions::onOffer(const Client& editor) {
    if (!editor.optional)
        hold(editor.position);
}

void EditorPositions::onDeparture(Client& editor, bool hasFrames) {
    const bool clean = editor.leftCleanly && !editor.evicted;
    if (editor.optional || editor.positionSettled || (clean && hasFrames))
        return;
    editor.positionSettled = true;
    // One that was refused before it had a frame has changed nothing for the readers.
    if (editorAt(editor.position) || (editor.refused && !held_.contains(editor.position)))
        return;
    if (clean) {
        release(editor.position);
        return;
    }
    hold(editor.position);
    // An eviction has its own warning, and the editor comes back by itself.
    if (!state_.closing && !editor.evicted)
        state_.pendingWarnings.push_back(
            fmt::format("{} has failed or is restarting, so readers get nothing until an editor takes "
                        "position {}; to free it, run one with optional=true",
                        editor.describe(), editor.position));
}

}  // namespace framelane::share
