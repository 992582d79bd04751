// The push constants of the passes that code the motion.

layout(push_constant, std430) uniform MotionPass {
    // Each block's motion and curvature, as the search chose them.
    Words2 choices;
    Field field;
    // For each motion tile, 32 rows of 32 words: what each block adds to its predictors (see `partsOf`).
    Words differences;
    // For each motion tile, the size of its payload, and `MAX_MOTION_WORDS` for the payload.
    Words sizes;
    Words payloads;
    Totals totals;
    // The field's columns, and its rows in the high half.
    uint fieldSize;
    // `Settings::step`.
    uint step;
    // The most bytes that the motion may take.
    uint room;
    uint unused;
};

// The components and the mode in a block's motion. Differences, which have signs, are packed alike.
ivec3 partsOf(uint word) {
    return ivec3(vectorOf(word), int(word) >> 28);
}

uint packParts(ivec3 parts) {
    return motionOf(parts.xy, parts.z);
}
