// SPDX-License-Identifier: MIT
#include "properties.h"

#include <framelane/catalog.h>

#include <algorithm>

namespace framelane::gst {
namespace {

constexpr const char* kAuto = "auto";
constexpr std::string_view kAnyName = "NAME";

/// "param." for "param.NAME"; empty for a property that stands for itself.
std::string prefixOf(const PropertyInfo& info) {
    return info.name.ends_with(kAnyName) ? info.name.substr(0, info.name.size() - kAnyName.size()) : "";
}

std::string propertyName(const PropertyInfo& info) {
    std::string name = prefixOf(info);
    if (name.empty())
        return info.name;
    name.pop_back();
    return name == "data" ? name : name + "s";
}

/// Elements have one input and a name of their own, so these stage properties have no meaning on them.
constexpr std::string_view kNotOnElements[] = {"name", "match", "tolerance"};

/// Without aliases.
std::vector<std::string> choicesOf(const ValueType& type) {
    std::vector<std::string> names;
    for (const ValueType::Choice& choice : type.choices)
        if (&*std::ranges::find(type.choices, choice.value, &ValueType::Choice::value) == &choice)
            names.emplace_back(choice.name);
    return names;
}

/// Parsed as the stage would parse it.
template <class T>
std::optional<T> defaultOf(const PropertyInfo& info) {
    const PropertySpec spec{info.name, info.type, info.defaultValue, info.help};
    return Properties(info.name, {&spec, 1}, {}).find<T>(info.name);
}

GParamSpec* enumProperty(GObjectClass* klass, const PropertyInfo& info, std::vector<std::string> choices,
                         GParamFlags flags) {
    auto chosen = std::ranges::find(choices, info.defaultValue);
    if (chosen == choices.end())
        chosen = choices.insert(chosen, kAuto);
    // A type lasts as long as the process.
    auto* values = g_new0(GEnumValue, choices.size() + 1);
    for (size_t index = 0; index < choices.size(); ++index) {
        const char* word = g_intern_string(choices[index].c_str());
        values[index] = {gint(index), word, word};
    }
    const std::string type = G_OBJECT_CLASS_NAME(klass) + ("-" + info.name);
    return g_param_spec_enum(info.name.c_str(), nullptr, info.help.c_str(),
                             g_enum_register_static(type.c_str(), values), gint(chosen - choices.begin()),
                             flags);
}

GParamSpec* makeProperty(GObjectClass* klass, const PropertyInfo& info) {
    const std::string name = propertyName(info);
    const auto flags =
        GParamFlags(G_PARAM_READWRITE | (info.live ? GST_PARAM_MUTABLE_PLAYING : GST_PARAM_MUTABLE_READY));
    const char* help = info.help.c_str();
    if (name != info.name)
        return g_param_spec_boxed(name.c_str(), nullptr,
                                  (info.help + ". A structure, with a field for each name").c_str(),
                                  GST_TYPE_STRUCTURE, flags);
    switch (info.type.kind) {
        case ValueType::Kind::Flag:
            if (const std::optional<bool> initial = defaultOf<bool>(info))
                return g_param_spec_boolean(name.c_str(), nullptr, help, *initial, flags);
            // In this order, FALSE and TRUE set it from C.
            return enumProperty(klass, info, {"false", "true"}, flags);
        case ValueType::Kind::Choice:
            return enumProperty(klass, info, choicesOf(info.type), flags);
        case ValueType::Kind::Integer: {
            // The minimum means unset. The stage checks the range, as GObject would ignore a wrong value.
            const int unset = info.type.min < 0 ? G_MININT : -1;
            return g_param_spec_int(name.c_str(), nullptr, help, unset, G_MAXINT,
                                    defaultOf<int>(info).value_or(unset), flags);
        }
        case ValueType::Kind::Duration: {
            const auto initial = defaultOf<std::chrono::milliseconds>(info);
            return g_param_spec_int(name.c_str(), nullptr, (info.help + " (in milliseconds)").c_str(), -1,
                                    G_MAXINT, initial ? int(initial->count()) : -1, flags);
        }
        default:
            return g_param_spec_string(name.c_str(), nullptr, (info.help + " (" + info.values + ")").c_str(),
                                       nullptr, flags);
    }
}

std::optional<std::string> toText(const GValue* value) {
    if (G_VALUE_HOLDS_STRING(value))
        return g_value_get_string(value) ? std::optional<std::string>(g_value_get_string(value))
                                         : std::nullopt;
    if (G_VALUE_HOLDS_ENUM(value))
        return g_enum_get_value(G_ENUM_CLASS(g_type_class_peek(G_VALUE_TYPE(value))), g_value_get_enum(value))
            ->value_nick;
    const Owned<char> text = own(gst_value_serialize(value));
    return text ? std::optional<std::string>(text.get()) : std::nullopt;
}

}  // namespace

void installStageProperties(GObjectClass* klass, const std::string& stage,
                            const std::vector<std::string>& without,
                            const std::vector<PropertyChange>& changes) {
    for (PropertyInfo& info : describeStage(stage).properties) {
        if (std::ranges::count(without, info.name) > 0 || std::ranges::count(kNotOnElements, info.name) > 0 ||
            g_object_class_find_property(klass, propertyName(info).c_str()))
            continue;
        if (const auto change = std::ranges::find(changes, info.name, &PropertyChange::name);
            change != changes.end()) {
            info.defaultValue = change->defaultValue;
            info.help = change->help;
        }
        // Settings stores values by GParamSpec, so the property ID is unused.
        g_object_class_install_property(klass, 1, makeProperty(klass, info));
    }
}

bool isLiveProperty(const std::string& stage, const std::string& key) {
    return std::ranges::any_of(describeStage(stage).properties, [&](const PropertyInfo& info) {
        const std::string prefix = prefixOf(info);
        return info.live && (prefix.empty() ? key == info.name : key.starts_with(prefix));
    });
}

Settings::~Settings() {
    for (auto& [property, value] : values_)
        g_value_unset(&value);
}

void Settings::set(GParamSpec* property, const GValue* value) {
    const std::lock_guard lock(mutex_);
    const auto [entry, added] = values_.try_emplace(property);
    if (added)
        g_value_init(&entry->second, property->value_type);
    g_value_copy(value, &entry->second);
}

void Settings::get(GParamSpec* property, GValue* value) const {
    const std::lock_guard lock(mutex_);
    const auto found = values_.find(property);
    g_value_copy(found == values_.end() ? g_param_spec_get_default_value(property) : &found->second, value);
}

std::optional<std::string> Settings::text(const char* name) const {
    GParamSpec* property = g_object_class_find_property(G_OBJECT_GET_CLASS(owner_), name);
    if (!property)
        return std::nullopt;
    GValue value = G_VALUE_INIT;
    get(property, g_value_init(&value, property->value_type));
    std::optional<std::string> result = toText(&value);
    if ((G_VALUE_HOLDS_ENUM(&value) && result == kAuto) ||
        (G_VALUE_HOLDS_INT(&value) && g_value_get_int(&value) == G_PARAM_SPEC_INT(property)->minimum))
        result.reset();
    g_value_unset(&value);
    return result;
}

std::optional<int> Settings::integer(const char* name) const {
    const std::optional<std::string> digits = text(name);
    return digits ? std::optional(std::stoi(*digits)) : std::nullopt;
}

std::optional<bool> Settings::flag(const char* name) const {
    const std::optional<std::string> word = text(name);
    return word ? std::optional(*word == "true") : std::nullopt;
}

bool Settings::isSet(const std::string& name) const {
    const std::lock_guard lock(mutex_);
    return std::ranges::any_of(values_, [&](const auto& entry) { return entry.first->name == name; });
}

StageSpec Settings::stage(const std::string& type) const {
    StageSpec spec(type);
    for (const PropertyInfo& info : describeStage(type).properties) {
        const std::string name = propertyName(info);
        if (name == "name")
            continue;
        if (name == info.name) {
            if (const std::optional<std::string> value = text(name.c_str()); value && isSet(name))
                spec.set(name, *value);
            continue;
        }
        GstStructure* fields = nullptr;
        g_object_get(owner_, name.c_str(), &fields, nullptr);
        const Owned<GstStructure> owned = own(fields);
        for (int index = 0; fields && index < gst_structure_n_fields(fields); ++index) {
            const char* field = gst_structure_nth_field_name(fields, guint(index));
            spec.set(prefixOf(info) + field, toText(gst_structure_get_value(fields, field)).value_or(""));
        }
    }
    return spec;
}

}  // namespace framelane::gst
