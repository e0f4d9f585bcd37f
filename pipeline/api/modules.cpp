// SPDX-License-Identifier: MIT
// Finding and loading the shared libraries that add stages.
#include "api/modules.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <mutex>
#include <set>

#include "base/module_files.h"
#include "base/text.h"
#include "stages/table.h"

namespace framelane {
namespace {

std::string remedyFor(std::string_view missing, const std::vector<std::string_view>& stages) {
    const std::string_view module = missing == "encode" || missing == "decode" ? "ffmpeg" : missing;
    for (const std::string_view packaged : {"alsa", "ffmpeg", "overlay", "view"})
        if (module == packaged)
            return fmt::format("install the package framelane-{0}, or build with -D{0}=enabled; ", module);
    return graph::suggestion(missing, stages);
}

std::vector<std::filesystem::path> moduleFiles() {
    std::vector<std::filesystem::path> files;
    for (const std::filesystem::path& folder : moduleFolders()) {
        const auto first = std::ptrdiff_t(files.size());
        std::error_code absent;
        for (const auto& entry : std::filesystem::directory_iterator(folder, absent))
            if (entry.path().extension() == ".so" && entry.exists(absent))
                files.push_back(std::filesystem::absolute(entry.path()));
        std::sort(files.begin() + first, files.end());
    }
    return files;
}

class ModuleRegistry : public graph::Registry {
public:
    const graph::StageType& named(const std::string& name) const override {
        if (const graph::StageType* type = builtIn(name))
            return *type;
        const std::lock_guard lock(mutex_);
        // A module with the same name as the stage is tried first, to avoid loading other modules' libraries.
        std::vector<std::filesystem::path> files = moduleFiles();
        std::ranges::stable_partition(files,
                                      [&](const std::filesystem::path& file) { return file.stem() == name; });
        for (auto file = files.begin(); !loaded(name) && file != files.end(); ++file)
            load(*file);
        if (const graph::StageType* type = loaded(name))
            return *type;

        std::vector<std::string_view> names;
        for (const graph::StageType* type : known())
            names.push_back(type->name);
        throw Error(ErrorCode::BadInput,
                    fmt::format("there is no stage {}{}{}", quote(name), problems_.empty() ? "" : "; ",
                                fmt::join(problems_, "; ")),
                    fmt::format("{}the stages are {}", remedyFor(name, names), fmt::join(names, ", ")));
    }

    std::vector<const graph::StageType*> all(std::vector<std::string>& problems) const {
        const std::lock_guard lock(mutex_);
        for (const std::filesystem::path& file : moduleFiles())
            load(file);
        problems = problems_;
        return known();
    }

private:
    static const graph::StageType* builtIn(std::string_view name) {
        const auto found = std::ranges::find(stages::table(), name, &graph::StageType::name);
        return found == stages::table().end() ? nullptr : &*found;
    }

    const graph::StageType* loaded(std::string_view name) const {
        const auto found = std::ranges::find(types_, name, &graph::StageType::name);
        return found == types_.end() ? nullptr : &*found;
    }

    std::vector<const graph::StageType*> known() const {
        std::vector<const graph::StageType*> types;
        for (const graph::StageType& type : stages::table())
            types.push_back(&type);
        for (const graph::StageType& type : types_)
            types.push_back(&type);
        return types;
    }

    void load(const std::filesystem::path& file) const {
        if (!tried_.insert(file).second)
            return;
        try {
            for (graph::StageType& type : openModule(file).module->types()) {
                if (builtIn(type.name))
                    problems_.push_back(fmt::format("the module {} cannot replace the built-in stage {}",
                                                    quote(file.string()), type.name));
                else if (!loaded(type.name))
                    types_.push_back(std::move(type));
            }
        } catch (const std::exception& error) {
            problems_.push_back(
                fmt::format("the module {} cannot be used: {}", quote(file.string()), error.what()));
        }
    }

    mutable std::mutex mutex_;
    mutable std::set<std::filesystem::path> tried_;
    mutable std::deque<graph::StageType> types_;
    mutable std::vector<std::string> problems_;
};

const ModuleRegistry& moduleRegistry() {
    // Never destroyed, as a pipeline in a static variable may outlive it.
    static const auto* const kRegistry = new ModuleRegistry;
    return *kRegistry;
}

}  // namespace

const graph::Registry& stageRegistry() {
    return moduleRegistry();
}

std::vector<const graph::StageType*> allStageTypes(std::vector<std::string>& problems) {
    return moduleRegistry().all(problems);
}

}  // namespace framelane
