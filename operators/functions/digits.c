#include "operators/functions/digits.h"

#include "kernel/data/display.h"
#include "kernel/data/number.h"
#include "operators/functions/rows.h"

static void drop_last_zeros(hr_digits *number) {
    while (number->count > 0 && number->digits[number->count - 1] == '0') number->count--;
    if (number->count == 0) number->point = 0;
}

static hr_digits read_digits(hr_text text) {
    hr_digits number = {.negative = hr_scan_minus(&text)};
    bool is_whole = true;
    for (; text.size > 0 && text.data[0] != 'E'; hr_scan_skip(&text, 1)) {
        if (text.data[0] == '.') {
            is_whole = false;
        } else if (number.count == 0 && text.data[0] == '0') {
            number.point -= !is_whole;
        } else if (number.count < (int)sizeof number.digits) {
            number.digits[number.count++] = text.data[0];
            number.point += is_whole;
        }
    }
    int64_t exponent;
    if (hr_scan_char(&text, 'E') && hr_parse_int(text, &exponent)) number.point += (int)exponent;
    drop_last_zeros(&number);
    return number;
}

hr_digits hr_digits_of_double(hr_buffer *scratch, double finite) {
    scratch->size = 0;
    hr_format_double(scratch, finite);
    return read_digits(hr_text_in(scratch));
}

hr_digits hr_digits_of_exact(hr_buffer *scratch, const hr_column *integers_or_decimals,
                             uint32_t row) {
    scratch->size = 0;
    hr_format_value(scratch, integers_or_decimals, row);
    return read_digits(hr_text_in(scratch));
}

void hr_digits_cut(hr_digits *number, int64_t kept, bool round_up) {
    if (kept >= number->count) return;
    number->count = (int)HR_MAX(kept, 0);
    while (round_up && number->count > 0 && number->digits[number->count - 1] == '9')
        number->count--;
    if (round_up && number->count > 0) {
        number->digits[number->count - 1]++;
    } else if (round_up) {
        number->digits[number->count++] = '1';
        number->point++;
    }
    drop_last_zeros(number);
}

void hr_append_whole_part(hr_buffer *out, const hr_digits *number, int least, int group) {
    for (int left = HR_MAX(number->point, least); left > 0; left--) {
        hr_buffer_char(out, hr_digit_at(number, (int64_t)number->point - left));
        if (group > 0 && left > 1 && (left - 1) % group == 0) hr_buffer_char(out, ',');
    }
}

void hr_append_places(hr_buffer *out, const hr_digits *number, int places) {
    for (int64_t i = 0; i < places; i++)
        hr_buffer_char(out, hr_digit_at(number, number->point + i));
}
