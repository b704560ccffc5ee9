/* zone_shim.cc: the rules of named regions, from cctz. */
#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include <cctz/time_zone.h>

extern "C" {
#include "kernel/data/zone.h"
}

namespace {

struct listed_region {
    std::once_flag loading;
    cctz::time_zone rules;
    std::unique_ptr<hr_region> region; /* Once it is loaded. */
};

using region_table = std::map<std::string, listed_region, std::less<>>;

/* cctz opens any name as a path, and remembers every name that it is asked for. Names come from
 * data, so it is only ever handed those that this listing of its folder found. */
region_table list_regions() {
    const char *chosen = secure_getenv("TZDIR");
    const std::filesystem::path root = chosen && *chosen ? chosen : "/usr/share/zoneinfo";
    region_table regions;
    std::error_code no_database;
    for (std::filesystem::recursive_directory_iterator entry(root, no_database), end; entry != end;
         ++entry) {
        const std::string name = entry->path().lexically_relative(root).string();
        /* Lower case marks what is not a region: "posix", "localtime", "zone.tab". */
        if (name[0] < 'A' || name[0] > 'Z')
            entry.disable_recursion_pending();
        else if (entry->is_regular_file())
            regions.try_emplace(name);
    }
    /* Java's copy of the database leaves these two out. */
    regions.erase("Factory");
    regions.erase("ROC");
    return regions;
}

cctz::time_point<cctz::seconds> instant_at(int64_t time_s) {
    return cctz::time_point<cctz::seconds>(cctz::seconds(time_s));
}

int64_t next_change_s(const cctz::time_zone &rules, int64_t after_s) {
    cctz::time_zone::civil_transition change;
    if (!rules.next_transition(instant_at(after_s), &change)) return INT64_MAX;
    return change.from - cctz::civil_second(1970) - rules.lookup(instant_at(after_s)).offset;
}

/* A span also serves wall clock readings, which are less than a day from their instants. */
hr_zone_span survey(const cctz::time_zone &rules, int64_t index) {
    const int64_t margin_s = HR_DAY / HR_SECOND;
    const int64_t start_s = (index << HR_ZONE_SPAN_BITS) - margin_s;
    const int64_t end_s = ((index + 1) << HR_ZONE_SPAN_BITS) + margin_s;
    const int64_t change_s = next_change_s(rules, start_s);
    const bool is_busy = change_s <= end_s && next_change_s(rules, change_s) <= end_s;
    return {is_busy ? HR_ZONE_SPAN_IS_BUSY : change_s, rules.lookup(instant_at(start_s)).offset,
            rules.lookup(instant_at(end_s)).offset};
}

void load(const std::string &name, listed_region &entry) {
    if (!cctz::load_time_zone(name, &entry.rules)) return;
    entry.region = std::make_unique<hr_region>();
    hr_region &region = *entry.region;
    region.name = name.c_str();
    region.rules = &entry.rules;
    for (int64_t i = 0; i < HR_ZONE_SPANS; i++) region.spans[i] = survey(entry.rules, i);
    region.is_utc = region.spans[0].before_s == 0 &&
                    next_change_s(entry.rules, -(INT64_C(1) << 40)) == INT64_MAX;
}

} // namespace

const hr_region *hr_region_find(hr_text name) {
    try {
        static region_table regions = list_regions();
        const auto found = regions.find(std::string_view(name.data, name.size));
        if (found == regions.end()) return nullptr;
        std::call_once(found->second.loading, [&] { load(found->first, found->second); });
        return found->second.region.get();
    } catch (const std::exception &) {
        return nullptr;
    }
}

int32_t hr_region_offset_s(const hr_region *region, int64_t time_s, bool is_local) {
    const auto &rules = *static_cast<const cctz::time_zone *>(region->rules);
    if (!is_local) return rules.lookup(instant_at(time_s)).offset;
    const auto instant = rules.lookup(cctz::civil_second(1970) + time_s).pre;
    return static_cast<int32_t>(time_s - instant.time_since_epoch().count());
}
