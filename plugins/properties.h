// SPDX-License-Identifier: MIT
// A stage's properties as an element's, so that the two cannot drift apart.
#pragma once

#include <framelane/stage.h>

#include <map>
#include <mutex>

#include "owned.h"

namespace framelane::gst {

struct PropertyChange {
    std::string name;
    std::string defaultValue;
    std::string help;
};

/// Installs those of `stage` that the class lacks, but for the ones `without` names. A choice that has no
/// default gains the value `auto`. "param.NAME", "data.NAME" and "control.NAME" become the structures
/// `params`, `data` and `controls`. `changes` gives some a new default and help.
void installStageProperties(GObjectClass* klass, const std::string& stage,
                            const std::vector<std::string>& without,
                            const std::vector<PropertyChange>& changes = {});

/// Whether a stage's property, such as "crop" or "param.gain", can change while the stage runs.
bool isLiveProperty(const std::string& stage, const std::string& key);

/// The values of one element's properties. Any thread may use it.
class Settings {
public:
    explicit Settings(GObject* owner) : owner_(owner) {}
    Settings(const Settings&) = delete;
    Settings& operator=(const Settings&) = delete;
    ~Settings();

    void set(GParamSpec* property, const GValue* value);
    void get(GParamSpec* property, GValue* value) const;

    /// The value as text, as in a description. Nothing if it is unset or `auto`.
    std::optional<std::string> text(const char* name) const;
    std::optional<int> integer(const char* name) const;
    std::optional<bool> flag(const char* name) const;
    /// The stage, with only the properties that were set, since a stage tells unset from the default value.
    StageSpec stage(const std::string& type) const;

    /// Whether the application has set it, even to its default.
    bool isSet(const std::string& name) const;

private:
    GObject* owner_;
    mutable std::mutex mutex_;
    std::map<GParamSpec*, GValue> values_;
};

}  // namespace framelane::gst
