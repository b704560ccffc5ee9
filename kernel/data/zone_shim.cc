/* zone_shim.cc: the rules of named regions, from cctz. */
#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include <cctz/time_zone.h>

extern "C" {
#include "kernel/data/zone.h"
}

struct hr_region {
    std::once_flag loading;
    bool loaded = false;
    cctz::time_zone rules;
};

namespace {

using region_table = std::map<std::string, hr_region, std::less<>>;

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

} // namespace

const hr_region *hr_region_find(hr_text name) {
    try {
        static region_table regions = list_regions();
        const auto found = regions.find(std::string_view(name.data, name.size));
        if (found == regions.end()) return nullptr;
        hr_region &region = found->second;
        std::call_once(region.loading,
                       [&] { region.loaded = cctz::load_time_zone(found->first, &region.rules); });
        return region.loaded ? &region : nullptr;
    } catch (const std::exception &) {
        return nullptr;
    }
}

int32_t hr_zone_offset_at_instant_s(hr_zone zone, int64_t instant_s) {
    if (zone.region == nullptr) return zone.offset_s;
    const cctz::time_point<cctz::seconds> instant{cctz::seconds(instant_s)};
    return zone.region->rules.lookup(instant).offset;
}

int32_t hr_zone_offset_at_local_s(hr_zone zone, int64_t local_s) {
    if (zone.region == nullptr) return zone.offset_s;
    const auto instant = zone.region->rules.lookup(cctz::civil_second(1970) + local_s).pre;
    return static_cast<int32_t>(local_s - instant.time_since_epoch().count());
}
