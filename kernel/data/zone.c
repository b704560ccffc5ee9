#include "kernel/data/zone.h"

#include "kernel/base/options.h"
#include "kernel/data/scan.h"

#define MAX_OFFSET_S 64800 /* 18 hours. */

/* The abbreviations that java.time.ZoneId.SHORT_IDS defines. */
static const struct {
    const char *abbreviation, *name;
} short_names[] = {
    {"ACT", "Australia/Darwin"},
    {"AET", "Australia/Sydney"},
    {"AGT", "America/Argentina/Buenos_Aires"},
    {"ART", "Africa/Cairo"},
    {"AST", "America/Anchorage"},
    {"BET", "America/Sao_Paulo"},
    {"BST", "Asia/Dhaka"},
    {"CAT", "Africa/Harare"},
    {"CNT", "America/St_Johns"},
    {"CST", "America/Chicago"},
    {"CTT", "Asia/Shanghai"},
    {"EAT", "Africa/Addis_Ababa"},
    {"ECT", "Europe/Paris"},
    {"EST", "-05:00"},
    {"HST", "-10:00"},
    {"IET", "America/Indiana/Indianapolis"},
    {"IST", "Asia/Kolkata"},
    {"JST", "Asia/Tokyo"},
    {"MIT", "Pacific/Apia"},
    {"MST", "-07:00"},
    {"NET", "Asia/Yerevan"},
    {"NST", "Pacific/Auckland"},
    {"PLT", "Asia/Karachi"},
    {"PNT", "America/Phoenix"},
    {"PRT", "America/Puerto_Rico"},
    {"PST", "America/Los_Angeles"},
    {"SST", "Pacific/Guadalcanal"},
    {"VST", "Asia/Ho_Chi_Minh"},
};

/* A sign, then h, hh, hhmm, hhmmss, h[h]:m[m] or h[h]:mm:ss. */
static bool parse_offset(hr_text text, int32_t *offset_s) {
    const bool west = hr_scan_char(&text, '-');
    if (!west && !hr_scan_char(&text, '+')) return false;
    int64_t hours, minutes = 0, seconds = 0;
    if (!hr_scan_digits(&text, 1, 2, &hours)) return false;
    if (hr_scan_char(&text, ':')) {
        if (!hr_scan_digits(&text, text.size == 1 ? 1 : 2, 2, &minutes)) return false;
        if (hr_scan_char(&text, ':') && !hr_scan_digits(&text, 2, 2, &seconds)) return false;
    } else {
        if (text.size > 0 && !hr_scan_digits(&text, 2, 2, &minutes)) return false;
        if (text.size > 0 && !hr_scan_digits(&text, 2, 2, &seconds)) return false;
    }
    const int32_t total_s = (int32_t)((hours * 60 + minutes) * 60 + seconds);
    *offset_s = west ? -total_s : total_s;
    return text.size == 0 && minutes < 60 && seconds < 60 && total_s <= MAX_OFFSET_S;
}

static bool parse_prefixed_offset(hr_text name, int32_t *offset_s) {
    static const hr_text prefixes[] = {{"UTC", 3}, {"GMT", 3}, {"UT", 2}};
    for (size_t i = 0; i < HR_COUNT_OF(prefixes); i++) {
        const size_t size = prefixes[i].size;
        if (name.size < size || memcmp(name.data, prefixes[i].data, size) != 0) continue;
        hr_scan_skip(&name, size);
        return name.size == 0 || parse_offset(name, offset_s);
    }
    return false;
}

bool hr_parse_zone(hr_text name, hr_zone *zone) {
    *zone = (hr_zone){NULL, 0};
    if (name.size == 1 && name.data[0] == 'Z') return true;
    for (size_t i = 0; name.size == 3 && i < HR_COUNT_OF(short_names); i++)
        if (memcmp(name.data, short_names[i].abbreviation, 3) == 0)
            name = hr_text_of(short_names[i].name);
    if (parse_offset(name, &zone->offset_s) || parse_prefixed_offset(name, &zone->offset_s))
        return true;
    const hr_region *region = hr_region_find(name);
    *zone = (hr_zone){region != NULL && !region->is_utc ? region : NULL};
    return region != NULL;
}

bool hr_parse_zone_setting(const char *name, hr_zone *zone) {
    static const char *const of_utc[] = {"UTC", "Etc/UTC", "GMT", "Z"};
    for (size_t i = 0; i < HR_COUNT_OF(of_utc); i++)
        if (strcasecmp(name, of_utc[i]) == 0) name = "Z";
    return hr_parse_zone(hr_text_of(name), zone);
}

hr_zone hr_session_zone(const hr_option *settings) {
    hr_zone zone;
    (void)hr_parse_zone_setting(hr_option_text(settings, HR_ZONE_SETTING, "Z"), &zone);
    return zone;
}
