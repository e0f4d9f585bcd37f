// SPDX-License-Identifier: MIT
// The commands of `framelane`. Each throws an Error, whose code is the exit status.
#pragma once

#include <framelane/options.h>
#include <framelane/stage.h>

namespace framelane::apps {

enum class Style : uint8_t { Text, Json, Dot };

struct DoctorOptions {
    std::string directory = ".";  ///< Where O_DIRECT is tried.
    int timeoutSeconds = 30;      ///< The time limit of each probe.
};

void run(const std::string& description, RunOptions options);
void explain(const std::string& description, const RunOptions& options, Style style);
/// Shows every stage if `name` is empty.
void showStages(const std::string& name, Style style);
void showDevices(Style style);
void doctor(const DoctorOptions& options, Style style);
/// Shows every pipeline if `name` is empty. On a terminal it refreshes until the user quits.
void top(const std::string& name, Style style);
void showStreams(Style style);
/// Runs until SIGINT or SIGTERM.
void watchStreams(Style style);
/// Runs the `view` stage with these properties until a signal ends it. With no `streams` it shows them all.
void view(StageSpec stage, const std::vector<std::string>& streams);

}  // namespace framelane::apps
