// The push constants of the encoder's passes over tiles.

layout(push_constant, std430) uniform TilePass {
    Plan plan;
    Tiles tiles;
    Words coefficients;
    TileStatsArray stats;
    Words frame;
    // In PyroWave's syntax: for each tile, the index in this array of its quantiser at frame step 0.
    Words2 stepTable;
    // One rung at `fixedStep` for a constant quality, or all of the totals's ladder.
    uint rungs;
    uint fixedStep;
    // What the survey aims at: the bytes for the motion and all records, the most of them for motion and
    // exact blocks, and the step beyond which tiles give way to offered blocks. In a trial of lossless
    // coding, that is the fixed step.
    uint budget;
    uint room;
    uint ampleStep;
    // `Thresholds` of quantiser.rs, a byte each.
    uint thresholds;
    // How much later the dead zone lets a node appear, and in the high half a tile.
    uint lags;
    // Whether the coefficients are to be replaced by those that a decoder gets.
    uint rebuilds;
};
