// The constants of prediction. The host sets each to the Rust constant of the same name, which explains
// it, so the values here count for nothing. gpu/constants.rs lists them in the same order.

// motion/filter.rs, a byte for each number. The taps are without their signs, and each has two words:
// one for the first four eighths of a sample, and one for the others.
layout(constant_id = 8) const uint TAP_0_EARLY = 0;
layout(constant_id = 9) const uint TAP_0_LATE = 0;
layout(constant_id = 10) const uint TAP_1_EARLY = 0;
layout(constant_id = 11) const uint TAP_1_LATE = 0;
layout(constant_id = 12) const uint TAP_2_EARLY = 0;
layout(constant_id = 13) const uint TAP_2_LATE = 0;
layout(constant_id = 14) const uint TAP_3_EARLY = 0;
layout(constant_id = 15) const uint TAP_3_LATE = 0;
layout(constant_id = 16) const uint WINDOW_0 = 0;
layout(constant_id = 17) const uint WINDOW_1 = 0;
layout(constant_id = 18) const uint WINDOW_2 = 0;
layout(constant_id = 19) const uint WINDOW_3 = 0;
layout(constant_id = 20) const uint SUBSAMPLED_WINDOW_0 = 0;
layout(constant_id = 21) const uint SUBSAMPLED_WINDOW_1 = 0;

// motion/search.rs.
layout(constant_id = 22) const int RANGE_ACROSS = 0;
layout(constant_id = 23) const int RANGE_DOWN = 0;
layout(constant_id = 24) const int LIMIT = 0;
layout(constant_id = 25) const uint COARSE_BIT_COST = 0;
layout(constant_id = 26) const uint SAD_WEIGHT = 0;
layout(constant_id = 27) const uint EXACT_BONUS = 0;
layout(constant_id = 28) const uint COMMON_BONUS = 0;
layout(constant_id = 29) const int FAR = 0;
layout(constant_id = 30) const uint MOST_SAD = 0;
layout(constant_id = 31) const uint CURVATURE_FLOOR = 0;
layout(constant_id = 32) const int GAIN_FOR_A_BYTE = 0;
layout(constant_id = 33) const uint BLUNT_BELOW = 0;

// motion/mode.rs.
layout(constant_id = 34) const uint FLAT_PENALTY = 0;
layout(constant_id = 35) const uint GAIN_FLOOR = 0;
layout(constant_id = 36) const int COPY_GAIN = 0;
layout(constant_id = 37) const int FLAT_GAIN = 0;
layout(constant_id = 38) const uint SMOOTH_BELOW = 0;
layout(constant_id = 39) const uint STILL_DETAIL_WEIGHT = 0;
layout(constant_id = 40) const uint DIRT_MARGIN = 0;
layout(constant_id = 41) const uint STAIN_ABOVE = 0;
layout(constant_id = 42) const uint MOST_STILL_SAD = 0;
layout(constant_id = 43) const uint TRAIL_BELOW = 0;
layout(constant_id = 44) const uint TRAIL_MARGIN = 0;

// motion/coding.rs.
layout(constant_id = 45) const uint FURTHEST = 0;
layout(constant_id = 46) const uint FIRST_BITS = 0;
layout(constant_id = 47) const uint ERROR_WEIGHT = 0;
